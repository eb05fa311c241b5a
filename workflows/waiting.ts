import { sleep } from '@temporalio/workflow';

const SHORTEST_PAUSE_MS = 200;
const LONGEST_PAUSE_MS = 10 * 60_000;

/** Pauses between looks for a tenth of the time waited so far: quick at first, and cheap in history for days. */
export function pauseSince(start: number, summary: string, until: number = Infinity): Promise<void> {
  const pause = Math.min((Date.now() - start) / 10, LONGEST_PAUSE_MS) + SHORTEST_PAUSE_MS * (1 + Math.random());
  return sleep(Math.max(1, Math.round(Math.min(pause, until - Date.now()))), { summary });
}
