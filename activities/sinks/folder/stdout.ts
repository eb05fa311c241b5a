import type { TargetOptions } from '../../../workflows/definition/connectors/index.js';
import type { Sink, SinkContext } from '../sink.js';
import { folderSink } from './sink.js';

/** Rows never pass through Temporal, so they go to a folder of the run's own, which the command prints. */
export async function openStdout(options: TargetOptions<'stdout'>, context: SinkContext): Promise<Sink> {
  const { output, run, step } = context;
  // One file, so that the header is printed once.
  const naming = { path: output.root, files: 1, keepNameColumn: true, otherFiles: 'keep' } as const;
  return {
    ...folderSink(output, { ...options, ...naming, match: 'name' }, context),
    // Receipts are kept by lock, so no run finds that another has printed its input.
    target: { lock: `stdout of ${run.id}/${step}`, scope: '', description: 'stdout', name: 'stdout' },
  };
}
