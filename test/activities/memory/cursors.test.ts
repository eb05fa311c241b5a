import { rm } from 'node:fs/promises';
import { expect, test } from 'vitest';
import { useDatabases } from '../../support/databases.js';
import { on, project } from './support.js';

const servers = useDatabases(undefined, { postgres: 'PostgreSQL' });

test("a cursor that fills a table a night reloads only the emptied night's rows", async () => {
  const source = await servers.table('postgres', '(id int)', 'VALUES (1)');
  const feed = await project({
    timezone: 'UTC',
    from: { ...source, incremental: { column: 'id' } },
    to: { type: 'hive', table: 't_@[{yyyyMMdd}]', mode: 'append' },
  });
  await feed.load({}, on('03-01'));
  await servers.postgres.sql(`INSERT INTO ${source.table} VALUES (2)`);
  await feed.load({}, on('03-02'));
  await rm(feed.path('home/warehouse/t_20260302'), { recursive: true });
  await expect(feed.load({}, on('03-02'))).rejects.toThrow(/the 1 row that it lost/);
  await feed.state((state) => state.forget({ missing: true }));
  await feed.load({}, on('03-02'));
  expect([await feed.ids('t_20260301'), await feed.ids('t_20260302')]).toEqual([[1], [2]]);
});
