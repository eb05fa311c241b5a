import { sum } from '../../workflows/definition/units.js';
import { gather } from '../gather.js';
import type { StagedFile } from '../ledger/staging.js';
import type { Batch } from '../sinks/sink.js';

const GROUP_BYTES = 32 * 2 ** 20;
const GROUP_BATCHES = 250;
const MAX_GROUPS = 500;

const known = new WeakMap<readonly StagedFile[], readonly Batch[]>();

export function batchesOf(files: readonly StagedFile[]): readonly Batch[] {
  let index = 0;
  const batches =
    known.get(files) ?? files.flatMap((file) => file.slices.map((slice) => ({ ...slice, file, index: index++ })));
  known.set(files, batches);
  return batches;
}

/** An activity costs tens of milliseconds and some history, so small batches share one, and huge loads get larger groups. */
export function groupBatches(batches: readonly Batch[]): Batch[][] {
  const size = (batch: Batch): number => batch.end - batch.start;
  return gather(batches, size, {
    size: Math.max(GROUP_BYTES, sum(batches, size) / MAX_GROUPS),
    count: Math.max(GROUP_BATCHES, batches.length / MAX_GROUPS),
  });
}
