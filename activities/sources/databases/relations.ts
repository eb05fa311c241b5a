/** Finds the tables and queries that a job names, on each of its servers. */
import { sameName } from '../../../workflows/definition/column-types.js';
import type { SourceOptions } from '../../../workflows/definition/connectors/index.js';
import { PermanentError } from '../../../workflows/definition/errors.js';
import { enclosed, parseTableName, qualified, unquote } from '../../databases/names.js';
import { asSubquery, type Field, type Reader, type Relation } from './reader.js';

export type DatabaseOptions = SourceOptions<'mysql' | 'postgres'>;

export type Shard = NonNullable<DatabaseOptions['shards']>[number];

export interface FoundRelation extends Relation {
  /** Stays the same from run to run, and so keeps its place in a cursor. */
  readonly key: string;
  /** Every column that a condition may use. */
  readonly available: readonly Field[];
  /** An estimate; 0 where there is none. */
  readonly rows: number;
  readonly primaryKey?: string | undefined;
}

const MAX_TABLES = 10_000;

/** `t_[08-10]` is `t_08`, `t_09` and `t_10`. */
export function expandRanges(pattern: string): string[] {
  const [, head = '', low, high, tail = ''] = /^(.*?)\[(\d+)-(\d+)\](.*)$/s.exec(pattern) ?? [];
  if (low === undefined) return [pattern];
  const [count, tails] = [Number(high) - Number(low) + 1, expandRanges(tail)];
  if (count < 1) throw new PermanentError(`The range in ${pattern} runs backwards. Put the lower number first.`);
  if (count * tails.length > MAX_TABLES) {
    throw new PermanentError(`${pattern} names more than ${MAX_TABLES} tables. Divide them among several steps.`);
  }
  const numbers = Array.from({ length: count }, (_, index) => String(Number(low) + index).padStart(low.length, '0'));
  return numbers.flatMap((number) => tails.map((rest) => head + number + rest));
}

export function findField(fields: readonly Field[], written: string): Field | undefined {
  const name = unquote(written);
  return fields.find((field) => field.name === name) ?? fields.find((field) => sameName(field.name, name));
}

export function requireField(relation: FoundRelation, written: string, option: string): Field {
  const field = findField(relation.available, written);
  if (field) return field;
  const names = relation.available.map(({ name }) => name).join(', ');
  throw new PermanentError(`${option}: ${relation.name} has no column ${written}. It has ${names}.`);
}

const address = ({ host, port, database }: Shard): string => `${host}:${port}/${database}`;

/** Tables that several servers share are either on all of them, or each on one. Anything else means that one is missing. */
function checkSpread(homes: ReadonlyMap<string, readonly Shard[]>, sharing: readonly Shard[]): void {
  const absent = (table: string, shards: readonly Shard[]): Error =>
    new PermanentError(
      `There is no table ${table} in ${shards.map(address).join(' or ')}. Check its name and letter case.`,
    );
  const isReplicated = [...homes.values()].some((found) => found.length > 1);
  const idle = sharing.filter((shard) => ![...homes.values()].some((found) => found.includes(shard)));
  for (const [table, found] of homes) {
    const lacking = sharing.filter((shard) => !found.includes(shard));
    if (found.length === 0 || (isReplicated && lacking.length > 0)) throw absent(table, lacking);
  }
  const [first] = homes.keys();
  if (first !== undefined && idle.length > 0) throw absent(first, idle);
}

async function tableRelation(reader: Reader, table: string, options: DatabaseOptions) {
  const name = parseTableName(table);
  const facts = await reader.table(name);
  if (!facts) return undefined;
  const from = qualified(name, reader);
  const available = await reader.describe(`SELECT * FROM ${from}`);
  const all = available.map((field) => reader.identifier(field.name));
  const items = (options.columns ?? ['*']).flatMap((item) => {
    const field = findField(available, item);
    return item === '*' ? all : [field ? reader.identifier(field.name) : item];
  });
  return { ...facts, from, items, available, conditions: options.where === undefined ? [] : [enclosed(options.where)] };
}

export async function findRelations(
  options: DatabaseOptions,
  shards: readonly Shard[],
  connect: (shard: number) => Promise<Reader>,
): Promise<FoundRelation[]> {
  const relations: FoundRelation[] = [];
  const sharing = shards.filter((shard) => shard === options || !(shard.table || shard.query));
  const homes = new Map<string, Shard[]>();
  for (const [index, shard] of shards.entries()) {
    const reader = await connect(index);
    const { table: patterns = [], query: queries = [] } = sharing.includes(shard) ? options : shard;
    const located = (name: string) => {
      const key = shards.length > 1 ? `${address(shard)} ${name}` : `${shard.database} ${name}`;
      return { shard: index, key, name: shards.length > 1 ? key : name };
    };
    for (const table of patterns.flatMap(expandRanges)) {
      const found = await tableRelation(reader, table, options);
      if (found) relations.push({ ...found, ...located(table) });
      if (sharing.includes(shard)) homes.set(table, [...(homes.get(table) ?? []), ...(found ? [shard] : [])]);
      else checkSpread(new Map([[table, found ? [shard] : []]]), [shard]);
    }
    for (const [number, query] of queries.entries()) {
      const name = queries.length > 1 ? `query ${number + 1}` : 'query';
      const available = await reader.describe(query);
      relations.push({ ...located(name), query, from: asSubquery(query), conditions: [], available, rows: 0 });
    }
  }
  checkSpread(homes, sharing);
  const keys = new Set<string>();
  const repeated = relations.find(({ key }) => keys.size === keys.add(key).size);
  if (repeated) throw new PermanentError(`${repeated.name} is named twice, so its rows would be read twice.`);
  return relations;
}
