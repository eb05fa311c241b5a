import type { FileReading } from '../../../workflows/definition/connectors/file-reading.js';
import type { FileProbe } from '../../memory/files.js';
import type { Store } from '../../stores/store.js';
import { readWhole } from './bytes.js';
import { hashOf } from './content.js';

export function fileProbe(store: Store, options: FileReading, signal: AbortSignal): FileProbe & { kind: 'files' } {
  const prefix = store.url('');
  return {
    kind: 'files',
    reloadsChanged: options.reloadChanged,
    contentOf: ({ url, size, version }) =>
      hashOf(readWhole(store, { path: url.slice(prefix.length), size, version }, options), signal),
    exists: async (url) => !url.startsWith(prefix) || (await store.stat(url.slice(prefix.length))) !== undefined,
  };
}
