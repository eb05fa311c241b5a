/** Finds and makes the partition that holds given values. */
import { escape as quote } from 'mysql2';
import { PermanentError } from '../../../workflows/definition/errors.js';
import { counted } from '../../../workflows/definition/units.js';
import { mysqlIdentifier } from '../../databases/mysql.js';
import { digest } from '../../digest.js';
import type { Frontend } from './frontend.js';
import type { KeyValue } from './partition-value.js';
import { isWholeNumber } from './table.js';

const UNBOUNDED = 'MAXVALUE';

export interface Partition {
  readonly id: string;
  readonly name: string;
  /** Goes up by one with each load that becomes visible. */
  readonly version: number;
  /** A range's two bounds, or a list's members. Doris prints a key of several columns joined by ", ", unquoted. */
  readonly keys: readonly string[];
}

export async function listPartitions(
  frontend: Frontend,
  table: string,
  kind: 'PARTITIONS' | 'TEMPORARY PARTITIONS' = 'PARTITIONS',
): Promise<Partition[]> {
  return (await frontend.query(`SHOW ${kind} FROM ${mysqlIdentifier(table)}`)).map((row) => ({
    id: String(row.PartitionId),
    name: String(row.PartitionName),
    version: Number(row.VisibleVersion),
    keys: [...(row.Range ?? '').matchAll(/keys: \[(.*?)\]; (?=\.\.types: |, types: |[)\]]$)/gs)].map(([, key = '']) =>
      key.replace(/(?<=^[\d-]{10} [\d:]{8})\.0+$/, ''),
    ),
  }));
}

const isRange = (values: readonly KeyValue[]): boolean => values[0]?.until !== undefined;

const spell = (values: readonly KeyValue[]): string =>
  values.map(({ column, value }) => `${column.name}=${value}`).join(', ');

const keysOf = (values: readonly KeyValue[]): string[] =>
  values[0]?.until === undefined ? [values.map(({ value }) => value).join(', ')] : [values[0].value, values[0].until];

/** How much of the values' rows a partition would take. */
function coverage({ keys }: Partition, values: readonly KeyValue[]): 'all' | 'some' | 'none' {
  const [[from = '', until = ''], [low = '', high = '']] = [keysOf(values), keys];
  if (!values[0] || !isRange(values)) return keys.includes(from) ? 'all' : 'none';
  const order = isWholeNumber(values[0].column) ? BigInt : String;
  const isBefore = (a: string, b: string): boolean => a !== UNBOUNDED && (b === UNBOUNDED || order(a) < order(b));
  if (!isBefore(from, high) || !isBefore(low, until)) return 'none';
  return isBefore(from, low) || isBefore(high, until) ? 'some' : 'all';
}

/** The VALUES clause of a partition with these keys. */
export function valuesClause(keys: readonly string[], values: readonly KeyValue[]): string {
  if (isRange(values)) return `VALUES [${keys.map((key) => `(${key === UNBOUNDED ? key : quote(key)})`).join(', ')})`;
  const own = keysOf(values)[0];
  const member = (key: string): string =>
    values.length === 1 ? quote(key) : `(${quote(key === own ? values.map(({ value }) => value) : key.split(', '))})`;
  return `VALUES IN (${keys.map(member).join(', ')})`;
}

/** The partition that an overwrite would replace, if it exists. One that holds other values' rows too is refused. */
export async function partitionToReplace(
  frontend: Frontend,
  table: string,
  values: readonly KeyValue[],
): Promise<Partition | undefined> {
  const partition = (await listPartitions(frontend, table)).find((other) => coverage(other, values) !== 'none');
  if (!partition || digest(partition.keys) === digest(keysOf(values))) return partition;
  if (coverage(partition, values) === 'some') {
    throw new PermanentError(
      `${spell(values)} reaches beyond the partition ${partition.name} of ${table}. An overwrite replaces one partition: name a shorter period.`,
    );
  }
  const from = `${mysqlIdentifier(table)} PARTITION (${mysqlIdentifier(partition.name)})`;
  const conditions = values.map(({ column, value, until }) => {
    const name = mysqlIdentifier(column.name);
    return until === undefined
      ? `${name} = ${quote(value)}`
      : `${name} >= ${quote(value)} AND ${name} < ${quote(until)}`;
  });
  const others = (await frontend.count(from)) - (await frontend.count(`${from} WHERE ${conditions.join(' AND ')}`));
  if (others === 0) return partition;
  throw new PermanentError(
    `The partition ${partition.name} of ${table} also holds ${counted(others, 'row')} outside ${spell(values)}, which an overwrite would remove. Name its whole period (such as 2026-01), or append after a DELETE in before.`,
  );
}

export async function ensurePartition(frontend: Frontend, table: string, values: readonly KeyValue[]): Promise<void> {
  const partitions = await listPartitions(frontend, table);
  if (partitions.some((partition) => coverage(partition, values) !== 'none')) return;
  const keys = keysOf(values);
  const usual = `p${keys[0]
    ?.replace(/( 00)?:00:00$/, '')
    .replace(/\W/g, '')
    .slice(0, 40)}`;
  const isFree = usual !== 'p' && !partitions.some(({ name }) => name.toLowerCase() === usual.toLowerCase());
  const name = mysqlIdentifier(isFree ? usual : `${usual}_${digest(keys)}`);
  await frontend
    .query(`ALTER TABLE ${mysqlIdentifier(table)} ADD PARTITION IF NOT EXISTS ${name} ${valuesClause(keys, values)}`)
    .catch((error: unknown) => {
      if (!(error instanceof PermanentError)) throw error;
      throw new PermanentError(
        `The table ${table} has no partition for ${spell(values)}, and Doris would not add one: ${error.message} Add it, then retry the run.`,
      );
    });
}
