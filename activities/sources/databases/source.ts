/** The `mysql` and `postgres` sources. Each range of each table is one statement, and sees its own snapshot. */
import type { Column } from '../../../workflows/definition/column-types.js';
import { PermanentError } from '../../../workflows/definition/errors.js';
import { counted } from '../../../workflows/definition/units.js';
import type { Context } from '../../context.js';
import type { Source } from '../source.js';
import { paced, resultChunks } from './chunks.js';
import { increment } from './incremental.js';
import { type Field, type Reader, type Relation, selectAll } from './reader.js';
import { type DatabaseOptions, type FoundRelation, findRelations, type Shard } from './relations.js';
import { split } from './splitting.js';

interface Part {
  readonly relations: readonly Relation[];
  readonly rowsPerSecond?: number | undefined;
}

/** By each relation's key. */
type Positions = Readonly<Record<string, string>>;

async function openReader(options: DatabaseOptions, shard: Shard, context: Context): Promise<Reader> {
  const reader =
    options.type === 'mysql'
      ? await (await import('./mysql.js')).openMysqlReader(shard, options.zeroDates, context)
      : await (await import('./postgres.js')).openPostgresReader(shard, context);
  for (const sql of options.session) await reader.execute(sql);
  return reader;
}

/** A repeated name is numbered, as two constants in a select list would be. */
function columnsOf(fields: readonly Field[]): Column[] {
  const taken = new Set<string>();
  return fields.map(({ name, type }) => {
    let unique = name || 'column';
    for (let number = 2; taken.has(unique.toLowerCase()); number++) unique = `${name || 'column'}_${number}`;
    taken.add(unique.toLowerCase());
    return { name: unique, type };
  });
}

/** The relation's fields, which must be those of the load's other relations. Their types may differ, and are converted. */
async function fieldsOf(reader: Reader, relation: Relation, expected: readonly Column[] | undefined): Promise<Field[]> {
  const fields = await reader.describe(selectAll(relation));
  if (fields.length === 0) throw new PermanentError(`${relation.name} gives no columns. Write a SELECT.`);
  const foreign = fields.find(({ unsupported }) => unsupported);
  if (foreign) {
    throw new PermanentError(
      `Column ${foreign.name} of ${relation.name} has the type ${foreign.unsupported}, which Loadline cannot read. Leave it out of columns, or convert it there.`,
    );
  }
  const names = (columns: readonly Column[]): string => columns.map(({ name }) => name.toLowerCase()).join(', ');
  if (expected && names(columnsOf(fields)) !== names(expected)) {
    throw new PermanentError(
      `${relation.name} has the columns ${names(fields)}, where the load has ${names(expected)}. Select the same names, in one order, from each.`,
    );
  }
  return fields;
}

const asLocalTime = (column: Column): Column =>
  column.type.kind === 'timestamptz' ? { ...column, type: { kind: 'timestamp' } } : column;

function describe({ type, host, database, table, query, shards = [] }: DatabaseOptions): string {
  const place = shards.length > 1 ? counted(shards.length, 'server') : `${host}/${database}`;
  return `${type} ${table ? `table ${table.join(', ')}` : query ? 'query' : 'shards'} on ${place}`;
}

export function openDatabaseSource(options: DatabaseOptions, context: Context): Source<Part> {
  const { incremental, rowsPerSecond, splitBy } = options;
  const shards: readonly Shard[] = options.shards ?? [options];
  const readers: Promise<Reader>[] = [];
  const connect = (shard: number): Promise<Reader> => {
    readers[shard] ??= openReader(options, shards[shard] as Shard, context);
    return readers[shard];
  };
  return {
    description: describe(options),
    cursor: incremental && `${options.type} ${incremental.column.toLowerCase()}`,

    async plan({ position, maxParts, parallelism }) {
      const from = position as Positions | undefined;
      const to = { ...from };
      const unread: FoundRelation[] = [];
      let columns: Column[] | undefined;
      for (const relation of await findRelations(options, shards, connect)) {
        const reader = await connect(relation.shard);
        const fields = await fieldsOf(reader, relation, columns);
        columns ??= columnsOf(fields);
        const next = incremental && (await increment(reader, relation, incremental, to[relation.key], context.signal));
        if (next) to[relation.key] = next.position;
        if (next || !incremental) unread.push(next?.relation ?? relation);
      }
      if (unread.length === 0) return { kind: 'nothing', note: 'There are no new rows, or none older than the lag.' };

      // A load that is held to a pace gains nothing from ranges, and one that only catches up is small.
      const isWorthSplitting = rowsPerSecond === undefined && from === undefined;
      const ranges: Relation[] = [];
      for (const relation of unread) {
        const key = splitBy ?? (isWorthSplitting ? undefined : 'none');
        ranges.push(
          ...(await split(await connect(relation.shard), relation, key, Math.ceil(parallelism / unread.length))),
        );
      }
      const size = Math.ceil(ranges.length / maxParts);
      const count = Math.ceil(ranges.length / size);
      return {
        kind: 'parts',
        columns: (columns ?? []).map((column) => (options.localTimes ? asLocalTime(column) : column)),
        parts: Array.from({ length: count }, (_, index) => ({
          relations: ranges.slice(index * size, (index + 1) * size),
          rowsPerSecond: rowsPerSecond && rowsPerSecond / Math.min(count, parallelism),
        })),
        ...(incremental && { input: { kind: 'cursor', from, to } }),
      };
    },

    async *read(part, columns) {
      for (const relation of part.relations) {
        const reader = await connect(relation.shard);
        const fields = await fieldsOf(reader, relation, columns);
        const csv = reader.csv(relation, fields);
        const bytes = part.rowsPerSecond ? paced(csv, part.rowsPerSecond, context.signal) : csv;
        yield* resultChunks(relation.name, bytes, fields, context);
      }
    },
  };
}
