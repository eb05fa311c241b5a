import { sum } from '../../workflows/definition/units.js';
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
  const maxBytes = Math.max(GROUP_BYTES, sum(batches, size) / MAX_GROUPS);
  const maxBatches = Math.max(GROUP_BATCHES, batches.length / MAX_GROUPS);
  const groups: Batch[][] = [];
  let [group, bytes]: [Batch[], number] = [[], 0];
  for (const batch of batches) {
    if (group.push(batch) === 1) groups.push(group);
    bytes += size(batch);
    if (bytes >= maxBytes || group.length >= maxBatches) [group, bytes] = [[], 0];
  }
  return groups;
}
