/** Older rows never replace newer ones. */
import { PermanentError } from '../../workflows/definition/errors.js';
import { overlap } from '../../workflows/definition/slots.js';
import type { Receipt } from '../ledger/records.js';
import type { Memory } from './memory.js';
import { ownSlot } from './slots.js';

/**
 * Throws if the place holds a later slot, and gives a note if it holds a later reading. `unrecorded` are overwrites that
 * have landed without a checkpoint.
 */
export function overtakenBy(memory: Memory, readAt: number, unrecorded: readonly Receipt[] = []): string | undefined {
  const { run, mode, target, digests } = memory.identity;
  // The rows of every overwrite before the last are gone, whichever step made it.
  const last = [...memory.overwrites, ...unrecorded].sort((a, b) => a.sequence - b.sequence).at(-1);
  if (mode !== 'overwrite' || run.again || !last) return undefined;
  const [ours, theirs] = [ownSlot(run), ownSlot(last.run)];
  if (ours && theirs && !overlap(ours, theirs)) {
    if (theirs.start < ours.start) return undefined;
    throw new PermanentError(
      `${target.description} holds the rows of ${last.run.id}, which is for a later time. To replace them with older ones all the same: loadline run JOB --date ${run.time} --again`,
    );
  }
  // A run that is retried keeps the job as it was, so it must not undo what the edited job has loaded since.
  const isByEditedJob =
    last === memory.own?.checkpoint.lastOverwrite &&
    (last.run.startedAt ?? 0) > (run.startedAt ?? Infinity) &&
    (last.digests.edition !== digests.edition || last.digests.origin !== digests.origin);
  if (last.readAt <= readAt && !isByEditedJob) return undefined;
  return `${last.run.id} has since loaded newer rows, so these were not needed.`;
}
