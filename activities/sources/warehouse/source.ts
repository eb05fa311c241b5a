import type { SourceOptions } from '../../../workflows/definition/connectors/index.js';
import type { Context } from '../../context.js';
import { queryChunk } from '../../rows/chunk.js';
import { identifier } from '../../rows/sql.js';
import { Warehouse } from '../../sinks/warehouse/layout.js';
import { partitionFolders, partitionOf } from '../../sinks/warehouse/partition.js';
import { join } from '../../stores/store.js';
import type { FileFormat } from '../files/format.js';
import { pinnedFiles } from '../files/pinned.js';
import type { Source } from '../source.js';
import { noSuchPartition, selection } from './columns.js';
import { TableReader } from './table.js';

export async function openWarehouseSource(options: SourceOptions<'hive' | 'ta'>, context: Context): Promise<Source> {
  const { table, catalog } = options;
  const warehouse = await Warehouse.open(options.warehouse, context);
  const written = partitionOf(options);
  if (catalog) return (await import('./export.js')).exportedTable(warehouse, { table, catalog, written }, context);
  const { store } = warehouse.place;
  const description = store.url(join(warehouse.tableFolder(table), ...partitionFolders(written)));

  const format: FileFormat = {
    columns: async () => selection(table, (await TableReader.open(warehouse, table)).definition, written).columns,
    split: async (whole) => [whole],
    async *read(pieces, columns, { engine }) {
      const reader = await TableReader.open(warehouse, table);
      const names = columns.map(({ name }) => identifier(name)).join(', ');
      const types = columns.map(({ type }) => type);
      for (const { file } of pieces) {
        const chunk = queryChunk(engine, `SELECT ${names} FROM (${await reader.select([file], context)})`, types);
        const locate = (row: number) => ({ file: store.url(file.path), line: row + 1 });
        yield { ...chunk, inspect: async () => ({ ...(await chunk.inspect()), locate }) };
      }
    },
  };

  return {
    description,
    ...pinnedFiles(store, format, { kind: 'table' }, async ({ allowMissing }) => {
      const reader = await TableReader.open(warehouse, table);
      const files = await reader.files(selection(table, reader.definition, written).partition);
      if (files.length === 0 && !allowMissing) throw noSuchPartition(description);
      return files;
    }),
  };
}
