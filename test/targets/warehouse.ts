import { join } from 'node:path';
import { freshId } from '../../activities/digest.js';
import { filesUnder } from '../support/folder.js';
import type { MakeTarget } from '../support/target.js';
import { readTable } from '../support/warehouse.js';

function warehouseTarget(options: object): MakeTarget {
  return async ({ folder }) => {
    const table = `t_${freshId()}`;
    const warehouse = join(folder, 'home/warehouse');
    return {
      to: { ...options, table, warehouse },
      rows: async () =>
        (await readTable(folder, table)).map(({ id, name }) => ({ id: id as number, name: name as string })),
      leftovers: () => filesUnder(join(warehouse, '_loadline/staging', table)),
    };
  };
}

export const hiveTable = warehouseTarget({ type: 'hive' });

export const taPartition = warehouseTarget({
  type: 'ta',
  appid: 'app',
  projects: { app: 'online' },
  partition: '20260101',
});
