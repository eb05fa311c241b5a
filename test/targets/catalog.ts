import { join } from 'node:path';
import { freshId } from '../../activities/digest.js';
import type { Hive } from '../services/hive.js';
import { filesUnder } from '../support/folder.js';
import type { MakeTarget } from '../support/target.js';

/** A partition of a table that Hive knows. The first load creates it. */
export const catalogPartition =
  (server: () => Hive): MakeTarget =>
  async ({ folder, route }) => {
    const { catalog, sql } = server();
    const table = `t_${freshId()}`;
    const warehouse = join(folder, 'warehouse');
    const staging = async () => (await sql("SHOW TABLES LIKE 'loadline_staging_%'")).flat() as string[];
    const earlier = await staging();
    const port = (await route?.(catalog.port)) ?? catalog.port;
    return {
      to: { type: 'hive', table, warehouse, catalog: { ...catalog, port }, partition: { dt: '20260101' } },
      async rows() {
        if ((await sql(`SHOW TABLES LIKE '${table}'`)).length === 0) return [];
        return (await sql(`SELECT id, name FROM ${table}`)).map(([id, name = null]) => ({ id: Number(id), name }));
      },
      leftovers: async () => [
        ...(await filesUnder(join(warehouse, '_loadline/staging'))),
        ...(await staging()).filter((name) => !earlier.includes(name)),
      ],
    };
  };
