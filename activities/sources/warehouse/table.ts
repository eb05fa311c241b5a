import { mapConcurrently } from '../../concurrency.js';
import type { Context } from '../../context.js';
import { identifier, literal, readParquet, sqlType } from '../../rows/sql.js';
import type { Warehouse } from '../../sinks/warehouse/layout.js';
import { listTree, localCopy } from '../../stores/files.js';
import { isHidden, parentOf } from '../../stores/store.js';

/** A query over a whole table. Files from before a column was added have NULL in it. */
export async function selectTable(
  warehouse: Warehouse,
  table: string,
  context: Pick<Context, 'scratch' | 'signal'>,
): Promise<string> {
  const { store } = warehouse.place;
  const folder = warehouse.tableFolder(table);
  const { columns = [], partitionBy = [] } = (await warehouse.definition(table)) ?? {};
  const partitions = new Map<string, string[]>();
  const files = await listTree(store, folder, isHidden);
  for (const [index, path] of (await mapConcurrently(files, (file) => localCopy(store, file, context), 4)).entries()) {
    const partition = parentOf(files[index]?.path ?? '').slice(folder.length + 1);
    partitions.set(partition, [...(partitions.get(partition) ?? []), path]);
  }
  const empty = [
    ...columns.map(({ name, type }) => `NULL::${sqlType(type)} AS ${identifier(name)}`),
    ...partitionBy.map((name) => `NULL::VARCHAR AS ${identifier(name)}`),
  ];
  const selects = [...partitions].map(([partition, paths]) => {
    const values = partition.split('/').map((name) => decodeURIComponent(name.slice(name.indexOf('=') + 1)));
    const keys = partitionBy.map((name, index) => `${literal(values[index] ?? '')} AS ${identifier(name)}`);
    return `SELECT ${['*', ...keys].join(', ')} FROM ${readParquet(paths, 'union_by_name = true')}`;
  });
  return [`SELECT ${empty.join(', ')} WHERE false`, ...selects].join(' UNION ALL BY NAME ');
}
