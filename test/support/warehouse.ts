import { Engine } from '../../activities/rows/engine.js';
import { Warehouse } from '../../activities/sinks/warehouse/layout.js';
import { selectTable } from '../../activities/sources/warehouse/table.js';
import { selectValues } from '../../client/query.js';
import type { StoreLocation } from '../../workflows/definition/connectors/stores.js';
import { attemptIn } from './steps.js';

/** The rows of a table in a warehouse, by default that of `folder`, valued as `loadline query --json` prints them. */
export function readTable(folder: string, table: string, tail = '', location?: StoreLocation) {
  return attemptIn(folder, async (attempt) => {
    const context = { ...attempt, directory: folder, timezone: 'UTC' };
    const warehouse = await Warehouse.open(location, context);
    if (!(await warehouse.definition(table))) return [];
    const { columns, rows } = await selectValues(
      await Engine.open(context),
      `SELECT * FROM (${await selectTable(warehouse, table, context)}) ${tail}`,
    );
    return rows.map((row) => Object.fromEntries(columns.map((name, index) => [name, row[index]])));
  });
}
