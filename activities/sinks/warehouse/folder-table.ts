import { PermanentError } from '../../../workflows/definition/errors.js';
import { listTree } from '../../stores/files.js';
import { isHidden, join } from '../../stores/store.js';
import type { Warehouse } from './layout.js';
import { type Partition, partitionFolders } from './partition.js';
import type { TableOptions } from './shape.js';
import { incomingFolder, prepareSwap, removeSuperseded, swapFolder } from './swap.js';
import type { Table } from './table.js';

interface Route {
  readonly folder: string;
  /** Where folders cannot be swapped: the files that an overwrite removes once its own are published. */
  readonly superseded: readonly string[];
}

/** A table that is its folder: readers see whatever files are there. */
export function folderTable(warehouse: Warehouse, { table, mode }: TableOptions): Table<Route> {
  const { store } = warehouse.place;
  const root = warehouse.tableFolder(table);
  const live = (partition: Partition): string => join(root, ...partitionFolders(partition));
  const swaps = mode === 'overwrite' ? store.folders : undefined;

  return {
    lock: store.url(root),
    describe: (partition) => store.url(live(partition)),
    async read() {
      if (root === warehouse.ownFolder())
        throw new PermanentError(`The name ${table} is Loadline's own. Choose another.`);
      const existing = await warehouse.definition(table);
      if (existing || (await listTree(store, root, isHidden)).length === 0) return existing;
      // The definition is written before any file, so a load that is creating the table just now has written it.
      const created = await warehouse.definition(table);
      if (created) return created;
      throw new PermanentError(
        `${store.url(root)} holds files that Loadline did not write. Set catalog to load into an existing Hive table, or choose another name.`,
      );
    },
    define: (definition) => warehouse.define(table, definition),
    async route({ hidden, partition }) {
      if (swaps) {
        await prepareSwap(store, swaps, hidden.folder, live(partition));
        return { folder: incomingFolder(hidden.folder), superseded: [] };
      }
      const superseded = mode === 'overwrite' ? await listTree(store, live(partition)) : [];
      return { folder: live(partition), superseded: superseded.map(({ path }) => path) };
    },
    async commit({ hidden, partition }, route, publishFiles) {
      if (!swaps || (await swaps.exists(route.folder))) await publishFiles();
      if (swaps) await swapFolder(store, swaps, hidden.folder, live(partition));
    },
    clear: ({ hidden }, route) => (swaps ? removeSuperseded(store, hidden.folder) : store.remove(route.superseded)),
  };
}
