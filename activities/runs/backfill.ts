import type { BackfillPage, RunRef, TimeRange } from '../../workflows/definition/run-contract.js';
import { isSecondReading, timeStamp, windowsIn } from '../../workflows/definition/times.js';
import type { Attempt } from '../attempt.js';
import { byWindow, RunReceipts, variantOf } from '../ledger/run-receipts.js';
import { openScope } from '../steps/scope.js';

/** Goes into a run's id, and a run whose id has a receipt loads nothing. */
const uniqueStamp = (time: number, zone: string | undefined): string =>
  timeStamp(time, zone) + (isSecondReading(time, zone) ? 'b' : '');

export async function backfillPage(
  attempt: Attempt,
  { head, run }: RunRef,
  range: TimeRange,
  offset: number,
  size: number,
): Promise<BackfillPage> {
  const { spec, state } = await openScope(attempt, head, run);
  const windows = await windowsIn(range, spec.schedule, spec.timezone);
  const variant = variantOf(head.spec);
  const entries = run.again ? [] : await new RunReceipts(state, spec.job).entries();
  const successes = byWindow(
    windows,
    entries.filter((entry) => entry.succeeded && entry.variant === variant),
  );
  const runs: { time: string; stamp: string }[] = [];
  let skipped = 0;
  for (const [index, { time }] of [...windows.entries()].slice(offset)) {
    if (runs.length === size) break;
    if (successes[index]?.length) skipped++;
    else runs.push({ time: new Date(time).toISOString(), stamp: uniqueStamp(time, spec.timezone) });
  }
  return { runs, skipped, total: windows.length };
}
