/** The `mysql` and `postgres` sources. Each range of each table is one statement, and sees its own snapshot. */
import type { Column } from '../../../workflows/definition/column-types.js';
import { counted } from '../../../workflows/definition/units.js';
import type { Context } from '../../context.js';
import type { Span } from '../../ledger/records.js';
import { SLOT_IS_LOADED, type Source } from '../source.js';
import { paced, resultChunks } from './chunks.js';
import { columnsOf, fieldsOf } from './columns.js';
import { datasetOf } from './datasets.js';
import { increment, type Position } from './incremental.js';
import type { Relation } from './reader.js';
import { shardReaders } from './readers.js';
import { type DatabaseOptions, type FoundRelation, findRelations, type Shard } from './relations.js';
import { split } from './splitting.js';

interface Part {
  readonly relations: readonly Relation[];
  readonly rowsPerSecond?: number | undefined;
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
  const connect = shardReaders(options, shards, context);
  return {
    description: describe(options),
    cursor: incremental && { per: incremental.per },

    async plan({ recall, maxParts, parallelism }) {
      const found = (await findRelations(options, shards, connect)).map((relation) => ({
        relation,
        ...datasetOf(relation, shards[relation.shard] as Shard, options),
      }));
      const wanted = incremental ? found : await recall.newDatasets(found);
      if (wanted.length === 0) return SLOT_IS_LOADED;
      const resumptions = incremental ? await recall.resume<Position>(found) : [];
      const spans: Span<Position>[] = [];
      const unread: FoundRelation[] = [];
      let columns: Column[] | undefined;
      for (const [index, { relation, ...dataset }] of wanted.entries()) {
        const reader = await connect(relation.shard);
        const fields = await fieldsOf(reader, relation, columns);
        columns ??= columnsOf(fields);
        const resumption = resumptions[index];
        if (!incremental) unread.push(relation);
        if (!incremental || !resumption) continue;
        const next = await increment(reader, relation, incremental, resumption, context.signal);
        spans.push({ ...dataset, from: resumption.from, to: next?.position ?? resumption.from });
        if (next) unread.push(next.relation);
      }
      if (unread.length === 0) return { kind: 'nothing', note: 'There are no new rows, or none older than the lag.' };

      // A load that is held to a pace gains nothing from ranges, and one that only catches up is small.
      const isWorthSplitting = rowsPerSecond === undefined && spans.every(({ from }) => from === undefined);
      const ranges: Relation[] = [];
      let connections = Infinity;
      for (const relation of unread) {
        const reader = await connect(relation.shard);
        const key = splitBy ?? (isWorthSplitting ? undefined : 'none');
        ranges.push(...(await split(reader, relation, key, Math.ceil(parallelism / unread.length))));
        connections = Math.min(connections, reader.connectionLimit);
      }
      // A part holds one connection, so an account with few is given no more parts than it can read at once.
      const size = Math.ceil(ranges.length / Math.min(maxParts, connections < parallelism ? connections : Infinity));
      const count = Math.ceil(ranges.length / size);
      return {
        kind: 'parts',
        columns: (columns ?? []).map((column) => (options.localTimes ? asLocalTime(column) : column)),
        parts: Array.from({ length: count }, (_, index) => ({
          relations: ranges.slice(index * size, (index + 1) * size),
          rowsPerSecond: rowsPerSecond && rowsPerSecond / Math.min(count, parallelism),
        })),
        ...(incremental && { input: { kind: 'cursor', spans } }),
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
