import { readableMarks } from '../../memory/documents.js';
import type { Witness } from '../../memory/witness.js';
import { listTree } from '../../stores/files.js';
import { isHidden, join, type Store } from '../../stores/store.js';
import { fateOfFiles } from '../folder/witness.js';
import type { Warehouse } from './layout.js';

/** Stops at the first file, since a table may have thousands of partitions. */
async function hasFiles(store: Store, folder: string): Promise<boolean> {
  const { files, folders } = await store.list(folder);
  if (files.some(({ path }) => !isHidden(path))) return true;
  for (const below of folders) if (!isHidden(below) && (await hasFiles(store, below))) return true;
  return false;
}

/** Marks are kept beside the tables, and so outlast a table's folder. */
export const warehouseMarks = (warehouse: Warehouse): Pick<Witness, 'marks'> => ({
  marks: () => readableMarks({ store: warehouse.place.store, root: warehouse.marksFolder() }),
});

/** For a table that is its folder. `scope` is the partition's path in it. */
export function folderTableWitness(warehouse: Warehouse, table: string, scope: string): Witness {
  const { store } = warehouse.place;
  const below = (name: string, path: string): string =>
    join(warehouse.tableFolder(name), ...(path === '' ? [] : [path]));
  return {
    ...warehouseMarks(warehouse),
    rows: async (_facts, part, atMost) =>
      (await hasFiles(store, below(table, part === 'table' ? '' : scope))) ? atMost : 0,
    async revoke(claim) {
      // A cursor's delivery may have been for another night's partition or table.
      const { name, scope: path } = claim.target;
      if (!/^\w+$/.test(name) || !/^\w+$/.test(claim.receipt.delivery)) return 'unknown';
      await store.removeFolder(join(warehouse.stagingFolder(name), claim.receipt.delivery));
      const files = await listTree(store, below(name, path), isHidden);
      return fateOfFiles(
        files.map((file) => file.path),
        claim,
      );
    },
  };
}
