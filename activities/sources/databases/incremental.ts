/** Narrows a relation to the rows beyond its last position. */
import { setTimeout as sleep } from 'node:timers/promises';
import { isTemporal } from '../../../workflows/definition/column-types.js';
import { PermanentError, TransientError } from '../../../workflows/definition/errors.js';
import { firstValue } from '../../databases/database.js';
import type { Resumption } from '../../memory/recall.js';
import { isWhole, narrowed, type Reader, type Relation, selectFrom } from './reader.js';
import { type DatabaseOptions, type FoundRelation, requireKey } from './relations.js';

type Incremental = NonNullable<DatabaseOptions['incremental']>;

export interface Position {
  /** The cursor column's highest value that has been read. */
  readonly value: string;
}

const DEFAULT_LAG_MS = 60_000;
const WRITER_PAUSES_MS: readonly number[] = [50, 100, 250, 500, 1000, 2000, 4000, 8000, 16_000];

/** A row takes its key before it commits. Were the cursor to pass it meanwhile, it would never be read. */
async function awaitWriters(reader: Reader, relation: Relation, signal: AbortSignal): Promise<void> {
  const areWriting = await reader.watchWriters(relation);
  for (const pause of WRITER_PAUSES_MS) {
    if (!(await areWriting())) return;
    await sleep(pause, undefined, { signal });
  }
  throw new TransientError(
    `A transaction that writes to ${relation.name} is still open, and its rows could be missed.`,
  );
}

/** Undefined if there are no new rows. */
export async function increment(
  reader: Reader,
  relation: FoundRelation,
  { column, start, lag }: Incremental,
  { from, until }: Resumption<Position>,
  signal: AbortSignal,
): Promise<{ readonly relation: FoundRelation; readonly position: Position } | undefined> {
  const field = requireKey(relation, column, 'incremental');
  const [name, cursor, isTime] = [reader.identifier(field.name), reader.cursor(field), isTemporal(field.type)];
  if (!isTime && !isWhole(field.type)) {
    throw new PermanentError(`incremental: ${field.name} must be an integer, date or time column.`);
  }
  const [lagKeys, lagMs] = lag && 'keys' in lag ? [lag.keys, 0] : [0n, lag?.milliseconds];
  if (isTime ? lagKeys > 0n : lagMs) {
    throw new PermanentError(
      `incremental: for ${field.name}, lag is ${isTime ? 'a duration, such as 5m' : 'a count'}.`,
    );
  }
  if (await firstValue(reader, `${selectFrom(narrowed(relation, `${name} IS NULL`), '1')} LIMIT 1`)) {
    throw new PermanentError(
      `${relation.name} has rows whose ${field.name} is NULL, and no incremental load would read them. Fill it in, or leave them out with where.`,
    );
  }
  const first = start === undefined ? [] : [`${name} >= ${reader.literal(start)}`];
  const unread = narrowed(relation, ...(from === undefined ? first : [cursor.above(from.value)]));
  if (until) return { relation: { ...relation, ...narrowed(unread, cursor.upTo(until.value)) }, position: until };
  // Rows may still be written with the present time, so the cursor stays behind it.
  const settled = isTime ? narrowed(unread, cursor.olderThan(Math.ceil((lagMs ?? DEFAULT_LAG_MS) / 1000))) : unread;
  const newest = await firstValue(reader, selectFrom(settled, `max(${cursor.value})`));
  if (newest === undefined) return undefined;
  const next = isTime ? newest : String(BigInt(newest) - lagKeys);
  const { conditions } = narrowed(unread, cursor.upTo(next));
  const fresh = { ...relation, conditions };
  if (!(await firstValue(reader, `${selectFrom(fresh, '1')} LIMIT 1`))) return undefined;
  await awaitWriters(reader, fresh, signal);
  return { relation: fresh, position: { value: next } };
}
