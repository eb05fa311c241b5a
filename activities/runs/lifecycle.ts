import { z } from 'zod';
import type { HeadSpec } from '../../workflows/definition/contract.js';
import { notifier } from '../../workflows/definition/notifiers.js';
import type { Opening, RunActivities, RunEvent, RunRef } from '../../workflows/definition/run-contract.js';
import { followsWallClock, isSecondReading, parseCron, zoned } from '../../workflows/definition/times.js';
import type { Attempt } from '../attempt.js';
import { loadedOwnDate, RunReceipts, variantOf } from '../ledger/run-receipts.js';
import { openScope } from '../steps/scope.js';
import { isUntidy } from './tidy.js';

/** Only `on` is read here: a notifier whose address is missing must not fail the run. */
function listeners({ notify }: HeadSpec, event: RunEvent['event']): number[] {
  const wishes = z.array(z.object({ on: notifier.shape.on })).parse(notify);
  return wishes.flatMap(({ on }, index) => (on.includes(event) ? [index] : []));
}

export async function openRun(attempt: Attempt, { head, run }: RunRef, isScheduled: boolean): Promise<Opening> {
  const spec = attempt.key.unseal(head);
  const time = zoned(run.time, spec.timezone);
  const isRepeat =
    isScheduled &&
    isSecondReading(run.time, spec.timezone) &&
    spec.schedule !== undefined &&
    followsWallClock(await parseCron(spec.schedule));
  if (spec.deadline === undefined) return { isRepeat };
  const [hour, minute] = spec.deadline.split(':').map(Number);
  const sameDay = time.set({ hour, minute, second: 0, millisecond: 0 });
  const at = (sameDay > time ? sameDay : sameDay.plus({ days: 1 })).toMillis();
  // Loading an old date by hand is not being late.
  return {
    isRepeat,
    deadline: isScheduled || at > Date.now() ? { at, notifiers: listeners(spec, 'late') } : undefined,
  };
}

export async function missingJobs(attempt: Attempt, { head, run }: RunRef): Promise<string[]> {
  const { spec, state } = await openScope(attempt, head, run);
  const day = zoned(run.time, spec.timezone).startOf('day');
  const [start, end] = [day.toMillis(), day.plus({ days: 1 }).toMillis()];
  const missing: string[] = [];
  for (const job of spec.after) {
    const entries = await new RunReceipts(state, job).entries();
    if (!entries.some((entry) => entry.succeeded && loadedOwnDate(entry) && entry.time >= start && entry.time < end))
      missing.push(job);
  }
  return missing;
}

export async function closeRun(
  attempt: Attempt,
  { head, run }: RunRef,
  { event, steps }: RunEvent,
): ReturnType<RunActivities['closeRun']> {
  const spec = attempt.key.unseal(head);
  const notifiers = listeners(spec, event);
  try {
    const { state } = await openScope(attempt, head, run);
    await new RunReceipts(state, spec.job).record(
      { run: run.id, time: run.time, succeeded: event === 'success', steps },
      variantOf(head.spec),
    );
    attempt.metrics?.ended(spec.job, event);
    return { notifiers, isUntidy: await isUntidy(state) };
  } catch (error) {
    if (event === 'success') throw error;
    // The state store may be the very thing that failed, and then people need to hear of it all the more.
    attempt.metrics?.ended(spec.job, event);
    return { notifiers, isUntidy: false };
  }
}
