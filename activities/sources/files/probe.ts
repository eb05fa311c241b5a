import { createHash } from 'node:crypto';
import type { FileReading } from '../../../workflows/definition/connectors/file-reading.js';
import type { FileProbe } from '../../memory/files.js';
import type { Entry, Store } from '../../stores/store.js';
import { readWhole } from './bytes.js';

/** `files` are those that the source found, by their addresses. */
export function fileProbe(
  store: Store,
  files: ReadonlyMap<string, Entry>,
  options: FileReading & { readonly reloadChanged: boolean },
  signal: AbortSignal,
): FileProbe {
  return {
    kind: 'files',
    reloadsChanged: options.reloadChanged,
    async contentOf({ url }) {
      // It tells files apart and guards against nobody, so the quickest hash that is long enough will do.
      const hash = createHash('sha1');
      for await (const bytes of readWhole(store, files.get(url) as Entry, options)) {
        signal.throwIfAborted();
        hash.update(bytes);
      }
      return hash.digest('base64url');
    },
    async exists(url) {
      const prefix = store.url('');
      return !url.startsWith(prefix) || (await store.stat(url.slice(prefix.length))) !== undefined;
    },
  };
}
