import type { TargetOptions } from '../../../workflows/definition/connectors/index.js';
import type { Sink, SinkContext } from '../sink.js';
import { folderSink } from './sink.js';

/** Rows never pass through Temporal, so they go to a folder of the run's own, which the command prints. */
export async function openStdout(options: TargetOptions<'stdout'>, context: SinkContext): Promise<Sink> {
  const { output, run, step } = context;
  // One file, so that the header is printed once.
  const files = options.print ? 1 : undefined;
  const naming = { path: output.root, files, keepNameColumn: true, otherFiles: 'keep' } as const;
  // What is printed is for people, to whom a blank line shows a lone NULL well enough.
  const { nullValue = options.format === 'csv' && options.quote !== 'none' ? '' : undefined } = options;
  const sink: Sink = {
    ...folderSink(output, { ...options, ...naming, nullValue, match: 'name' }, context),
    // Receipts are kept by lock, so no run finds that another has printed its input.
    target: { lock: `stdout of ${run.id}/${step}`, scope: '', description: 'stdout', name: 'stdout' },
    witness: undefined,
  };
  if (options.print) return sink;
  const { target, validate, shape } = sink;
  const nothing = async (): Promise<void> => {};
  return { target, validate, shape, begin: nothing, commit: async ({ rows }) => ({ written: rows }), sweep: nothing };
}
