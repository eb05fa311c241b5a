import { setTimeout as sleep } from 'node:timers/promises';
import type { TestTarget } from '../support/target.js';

export type Row = Awaited<ReturnType<TestTarget['rows']>>[number];

/**
 * What a reader may see while a load replaces `before` with `after`:
 * one or the other; also, for a moment, nothing; or any mix of them, each row at most once.
 */
export type Guarantee = 'atomic' | 'gap' | 'piecewise';

/** Rows as a multiset. */
export const multiset = (rows: readonly Row[]) => rows.map(({ id, name }) => JSON.stringify([id, name])).sort();

export function isAllowed(
  seen: readonly Row[],
  before: readonly Row[],
  after: readonly Row[],
  guarantee: Guarantee,
  copies = 1,
) {
  const [rows = [], old = [], fresh = []] = [seen, before, after].map(multiset);
  if ([old, fresh].some((state) => state.join() === rows.join())) return true;
  if (guarantee !== 'piecewise') return guarantee === 'gap' && rows.length === 0;
  const [present, known, kept] = [new Set(rows), new Set([...old, ...fresh]), new Set(fresh)];
  return (
    rows.every((row, index) => row !== rows[index + copies]) &&
    rows.every((row) => known.has(row)) &&
    old.every((row) => present.has(row) || !kept.has(row))
  );
}

/** Reads the target over and over. The function that it returns stops that, and gives what should not have been seen. */
export function watchTarget(target: TestTarget, allows: (rows: Row[]) => boolean) {
  let isWatching = true;
  const forbidden: string[] = [];
  const watching = (async () => {
    while (isWatching) {
      // A read fails when a file goes between its listing and its opening, which shows the reader nothing wrong.
      const rows = await target.rows().catch(() => undefined);
      if (rows && !allows(rows)) forbidden.push(`${rows.length} rows`);
      await sleep(100);
    }
  })();
  return async () => {
    isWatching = false;
    await watching;
    return forbidden;
  };
}
