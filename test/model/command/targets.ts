/** Real targets, and the PALO double. None has a key, so a row that is loaded twice is seen twice. */
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { startDoris } from '../../doubles/doris/index.js';
import type { Servers } from '../../support/databases.js';
import { readTable } from '../../support/warehouse.js';
import { compactDateOf, type Driver, type Landed } from '../driver.js';
import { DAYS, type Setting } from '../sequences.js';

export type Doris = Awaited<ReturnType<typeof startDoris>>;

type TestTarget = Pick<Driver, 'target' | 'truncateTarget'> & { to: object };

const landed = ({ serial, dt }: Record<string, unknown>): Landed => ({
  serial: Number(serial),
  day: dt === undefined ? undefined : DAYS.findIndex((day) => compactDateOf(day) === String(dt).replaceAll('-', '')),
});

function warehouseTable(folder: string, table: string): TestTarget {
  const warehouse = join(folder, 'lake');
  return {
    to: { type: 'hive', warehouse, table },
    target: async () => (await readTable(folder, table, '', warehouse)).map(landed),
    truncateTarget: () => rm(join(warehouse, table), { recursive: true, force: true }),
  };
}

export async function openTarget(
  { target: type, isPartitioned }: Setting,
  servers: Servers,
  doris: Doris,
  folder: string,
  table: string,
): Promise<TestTarget> {
  if (type === 'warehouse') return warehouseTable(folder, table);
  const { options, sql } = type === 'palo' ? doris : servers[type];
  const layout = `DUPLICATE KEY(serial) ${isPartitioned ? 'PARTITION BY RANGE(dt) ()' : ''} DISTRIBUTED BY HASH(serial) BUCKETS 1 PROPERTIES ("replication_num" = "1")`;
  await sql(
    `CREATE TABLE ${table} (serial int, ${isPartitioned ? 'dt date NOT NULL, ' : ''}tenant int) ${type === 'palo' ? layout : ''}`,
  );
  const dt = { palo: 'dt', mysql: 'CAST(dt AS char) AS dt', postgres: "to_char(dt, 'YYYYMMDD') AS dt" }[type];
  return {
    to: { ...options, type, table },
    target: async () => (await sql(`SELECT serial${isPartitioned ? `, ${dt}` : ''} FROM ${table}`)).map(landed),
    truncateTarget: async () => void (await sql(`TRUNCATE TABLE ${table}`)),
  };
}
