import { type Column, STRING, sameName } from '../../../workflows/definition/column-types.js';
import type { TargetOptions } from '../../../workflows/definition/connectors/index.js';
import { PermanentError } from '../../../workflows/definition/errors.js';
import { mapConcurrently } from '../../concurrency.js';
import type { Context } from '../../context.js';
import { parquetEncoder } from '../../rows/encoding.js';
import { matchColumns } from '../../rows/matching.js';
import { written } from '../../rows/projection.js';
import { listTree } from '../../stores/files.js';
import { type HiddenArea, isHidden, join } from '../../stores/store.js';
import type { Batch, Delivery, Sink, TableFacts } from '../sink.js';
import { checkAppid } from './appid.js';
import { evolve } from './evolution.js';
import { partitionFolder, TA_PARTITION_COLUMN, type TableDefinition, Warehouse } from './layout.js';
import { incomingFolder, supersededFolder, swapFolder } from './swap.js';

interface Facts extends TableFacts {
  readonly existing?: TableDefinition | undefined;
}

interface Area {
  readonly folder: string;
  readonly definition: TableDefinition;
  /** Where folders cannot be swapped: the files that an overwrite removes once its own are published. */
  readonly superseded: readonly string[];
}

/** Hive has no instants, and its names are lowercase. */
const forHive = ({ name, type, format }: Column): Column => ({
  name: name.toLowerCase(),
  type: type.kind === 'timestamptz' ? { kind: 'timestamp' } : type,
  format,
});

export async function openWarehouse(
  options: TargetOptions<'hive' | 'ta'>,
  context: Context,
): Promise<Sink<Facts, Area>> {
  const warehouse = await Warehouse.open(options.warehouse, context);
  const { store } = warehouse.place;
  const { table, mode, match } = options;
  const partition = options.type === 'ta' ? { [TA_PARTITION_COLUMN]: options.partition } : (options.partition ?? {});
  const partitionBy = Object.keys(partition).map((name) => name.toLowerCase());
  const partitionFolders = Object.entries(partition).map(([column, value]) => partitionFolder(column, value));
  const live = join(warehouse.tableFolder(table), ...partitionFolders);
  const appid = options.type === 'ta' ? options.appid : undefined;
  const swaps = mode === 'overwrite' ? store.folders : undefined;
  const isPartitionColumn = ({ name }: Column): boolean => partitionBy.some((key) => sameName(key, name));

  const hidden = ({ id, journal }: Pick<Delivery<Facts>, 'id' | 'journal'>): HiddenArea => ({
    folder: join(warehouse.stagingFolder(table), id),
    journal,
  });
  const pathOf = (delivery: Delivery<Facts>, batch: Batch): string =>
    join(
      swaps ? incomingFolder(hidden(delivery).folder) : live,
      `part-${delivery.id}-${String(batch.index).padStart(5, '0')}.parquet`,
    );

  async function readDefinition(): Promise<TableDefinition | undefined> {
    const existing = await warehouse.definition(table);
    if (!existing) {
      if ((await listTree(store, warehouse.tableFolder(table), isHidden)).length === 0) return undefined;
      // The definition is written before any file, so a load that is creating the table just now has written it.
      if (await warehouse.definition(table)) return readDefinition();
      throw new PermanentError(
        `${store.url(warehouse.tableFolder(table))} holds files that Loadline did not write. Set catalog to load into an existing Hive table, or choose another name.`,
      );
    }
    if (existing.appid !== appid) {
      const owner = existing.appid === undefined ? 'no TA project' : `the TA project ${existing.appid}`;
      throw new PermanentError(
        `The table ${table} belongs to ${owner}. Names are unique across projects: add a prefix of your own.`,
      );
    }
    if (existing.partitionBy.join('/') !== partitionBy.join('/')) {
      throw new PermanentError(
        existing.partitionBy.length === 0
          ? `The table ${table} has no partitions. Remove partition, or load into a new table.`
          : `The table ${table} is partitioned by ${existing.partitionBy.join(', ')}. Give a value for each, in that order, under partition.`,
      );
    }
    return existing;
  }

  return {
    target: {
      lock: store.url(warehouse.tableFolder(table)),
      scope: partitionFolders.join('/'),
      description: store.url(live),
      name: table,
      partition: Object.values(partition).join('/') || undefined,
    },
    async validate() {
      if (options.type === 'ta') await checkAppid(options, context.signal);
      const existing = await readDefinition();
      return { existing, columns: options.columns ?? existing?.columns };
    },
    shape({ existing }, input) {
      const listed = (options.columns ?? (match === 'position' && existing ? existing.columns : input)).map(forHive);
      const wanted = listed
        .filter((column) => !isPartitionColumn(column))
        .map((column) => (options.columns ? column : { ...column, format: undefined }));
      if (wanted.length === 0)
        throw new PermanentError(`The table ${table} needs a column besides those it is partitioned by.`);
      const stored = evolve(table, existing?.columns ?? [], wanted, options.columns !== undefined);
      const keys = partitionBy.map((name) => ({
        name,
        type: listed.find((column) => column.name === name)?.type ?? STRING,
        omitted: true,
      }));
      // A position refers to the job's own list, which need not be in the table's order.
      const typed = wanted.map((column) => ({
        ...column,
        type: stored.find(({ name }) => name === column.name)?.type ?? column.type,
      }));
      const matched = matchColumns(input, [...typed, ...keys], { target: `The table ${table}`, match, partition });
      const place = (column: Column): number => stored.findIndex(({ name }) => name === column.name) >>> 0;
      // Hive 2 and 3 read timestamps only as INT96.
      return {
        columns: matched.sort((a, b) => place(a) - place(b)),
        encode: parquetEncoder('write_timestamp_as_int96 true'),
      };
    },
    async begin(delivery) {
      const existing = await readDefinition();
      const columns = written(delivery.shape.columns).map(({ name, type }) => ({ name, type }));
      const definition = {
        columns: evolve(table, existing?.columns ?? [], columns, true),
        partitionBy,
        description: options.description ?? existing?.description,
        appid,
      };
      const superseded = mode === 'overwrite' && !swaps ? await listTree(store, live) : [];
      const area = hidden(delivery);
      await store.openArea(area);
      await swaps?.make(incomingFolder(area.folder));
      return { folder: area.folder, definition, superseded: superseded.map(({ path }) => path) };
    },
    async sendBatch(delivery, _area, batch) {
      await store.prepare(hidden(delivery), pathOf(delivery, batch), await delivery.localFile(batch.file));
    },
    async commit(delivery, area) {
      if (JSON.stringify(await warehouse.definition(table)) !== JSON.stringify(area.definition)) {
        await context.fence();
        await warehouse.define(table, area.definition);
      }
      if (!swaps || (await swaps.exists(incomingFolder(area.folder)))) {
        await mapConcurrently(delivery.batches, (batch) => store.publish(hidden(delivery), pathOf(delivery, batch)));
      }
      if (swaps) await swapFolder(store, swaps, area.folder, live);
      return { written: delivery.rows };
    },
    async clearPartition(_delivery, area) {
      await store.remove(area.superseded);
      const old = await listTree(store, supersededFolder(area.folder), (path) => path.endsWith('/_superseded'));
      await store.remove(old.map(({ path }) => path));
    },
    sweep: (delivery) => store.destroyArea(hidden(delivery)),
  };
}
