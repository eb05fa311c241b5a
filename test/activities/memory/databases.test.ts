import { rm } from 'node:fs/promises';
import { setTimeout } from 'node:timers/promises';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { DATABASES, useDatabases } from '../../support/databases.js';
import { openSteps } from '../../support/steps.js';
import { csv, ID, on, project } from './support.js';

const servers = useDatabases();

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

test("a cursor's run for a partition that has gone stops, and later ones go on", async () => {
  const source = await servers.table('postgres', '(id int)', 'VALUES (1)');
  const feed = await project({
    timezone: 'UTC',
    from: { ...source, incremental: { column: 'id' } },
    to: { type: 'hive', table: 't', partition: { dt: '@[{yyyyMMdd}]' }, mode: 'append' },
  });
  await feed.load({}, on('03-01'));
  await servers.postgres.sql(`INSERT INTO ${source.table} VALUES (2)`);
  await feed.load({}, on('03-02'));
  await rm(feed.path('home/warehouse/t/dt=20260301'), { recursive: true });
  await expect(feed.load({}, on('03-01'))).rejects.toThrow(/the cursor is past the 1 row.*--again/s);
  expect(await feed.load({}, on('03-03'))).toBe(0);
  await feed.load({}, on('03-01', { again: true }));
  expect(await feed.load({}, on('03-01'))).toBe(0);
  expect(await feed.ids()).toEqual([1, 2]);
});

test('a lost state store is noticed where a folder follows the date', async () => {
  const source = await servers.table('postgres', '(id int)', 'VALUES (1)');
  const feed = await project({
    from: { ...source, incremental: { column: 'id' } },
    timezone: 'UTC',
    to: { type: 'file', path: 'out/@[{yyyyMMdd}]/orders', mode: 'append' },
  });
  await feed.load({}, on('03-01'));
  await feed.loseState();
  await expect(feed.load({}, on('03-02'))).rejects.toThrow(/does not remember/);
});

describe('a placeholder that chooses the rows', () => {
  const to = { type: 'hive', table: 't', mode: 'append' };
  const tableOf = (values: string) => servers.table('postgres', '(id int)', `VALUES ${values}`);

  test('makes another load of a slot when the environment names another table', async () => {
    const [first, second] = [await tableOf('(1)'), await tableOf('(2)')];
    const feed = await project({ from: { ...first, table: '${env:SOURCE}' }, to });
    onTestFinished(() => void vi.unstubAllEnvs());
    for (const { table } of [first, second, first]) {
      vi.stubEnv('SOURCE', table);
      await feed.load({}, on('03-01'));
    }
    expect(await feed.ids()).toEqual([1, 2]);
  });

  test("stops a cursor when it names a query's table, unless per gives each table its own", async () => {
    const [high, low] = [await tableOf('(2)'), await tableOf('(1), (3)')];
    const feed = await project({ to });
    const load = ({ table }: typeof high, per?: string) =>
      feed.load({
        params: { table },
        from: { ...high, table: undefined, query: 'SELECT * FROM ${table}', incremental: { column: 'id', per } },
      });
    await load(high);
    await expect(load(low)).rejects.toThrow(/incremental\.per/);
    expect([await load(low, 'table'), await load(high, 'table')]).toEqual([2, 0]);
    expect(await feed.ids()).toEqual([1, 2, 3]);
  });

  test('stops a cursor even if each value has a partition of its own', async () => {
    const source = await tableOf('(1), (2), (3), (4)');
    const feed = await project({ to: { ...to, partition: { odd: '${odd}' } } });
    const load = (odd: string, per?: string) =>
      feed.load({ params: { odd }, from: { ...source, where: 'id % 2 = ${odd}', incremental: { column: 'id', per } } });
    await load('0');
    await expect(load('1')).rejects.toThrow(/incremental\.per/);
    await load('1', 'odd');
    expect(await feed.ids()).toEqual([1, 2, 3, 4]);
  });
});

describe.each(DATABASES)('on %s', (type) => {
  const sql = (statement: string) => servers[type].sql(statement);
  const files = { type: 'file', path: 'in', columns: ID };

  /** An incremental append that has loaded its source's one row. */
  async function loadedCursor() {
    const [source, target] = [
      await servers.table(type, '(id int)', 'VALUES (1)'),
      await servers.table(type, '(id int)'),
    ];
    const feed = await project({
      from: { ...source, incremental: { column: 'id' } },
      to: { ...target, mode: 'append' },
    });
    await feed.load();
    return { source, target, feed };
  }

  test('a target that was renamed, with its job, takes its memory along', async () => {
    const target = await servers.table(type, '(id int)');
    const renamed = { ...target, table: `${target.table}_new` };
    const edit = { to: { ...renamed, mode: 'append' } };
    const feed = await project({ from: files, to: { ...target, mode: 'append' } }, { 'in/a.csv': csv(1) });
    await feed.load();
    await sql(`ALTER TABLE ${target.table} RENAME TO ${renamed.table}`);
    await feed.write({ 'in/b.csv': csv(2) });
    await expect(feed.load(edit)).rejects.toThrow(/under a new name.*state adopt/);
    await feed.state((state) => state.adopt(), edit);
    await feed.load(edit);
    expect(await servers.lines(renamed)).toEqual(['1', '2']);
    const empty = await servers.table(type, '(id int)');
    expect(await feed.load({ to: { ...empty, mode: 'append' } })).toBe(2);
  });

  test('a table that was restored without its marks stops the load, and one that was rebuilt does not', async () => {
    const target = await servers.table(type, '(id int)');
    const feed = await project({ from: files, to: { ...target, mode: 'append' } }, { 'in/a.csv': csv(1) });
    async function makeAnew(values: string) {
      // MySQL tells a table's age in whole seconds.
      await setTimeout(type === 'mysql' ? 1100 : 0);
      await sql(`DROP TABLE ${target.table}`);
      await sql(`CREATE TABLE ${target.table} (id int)`);
      await sql(`INSERT INTO ${target.table} VALUES ${values}`);
    }
    await feed.load({}, on('03-01'));
    await feed.write({ 'in/b.csv': csv(2) });
    await feed.load({}, on('03-02'));
    await makeAnew('(1), (2)');
    expect(await feed.load()).toBe(0);
    await makeAnew('(1)');
    await expect(feed.load()).rejects.toThrow(/has 1 row of the 2.*--since/s);
    await feed.state((state) => state.forget({ since: Date.parse(on('03-02').time), allowDuplicates: true }));
    await feed.load();
    expect(await servers.lines(target)).toEqual(['1', '2']);
  });

  test('a table that was emptied while a delivery lay open stops the next load', async () => {
    const target = await servers.table(type, '(id int)');
    const job = { from: files, to: { ...target, mode: 'append' } };
    const feed = await project(job, { 'in/a.csv': csv(1) });
    await feed.load();
    await feed.write({ 'in/b.csv': csv(2) });
    const delivery = await (await (await openSteps(feed.folder, job)).stage())?.begin();
    await sql(`DELETE FROM ${target.table}`);
    await setTimeout(1100);
    await delivery?.finish();
    await expect(feed.load()).rejects.toThrow(/has been emptied/);
    await feed.state((state) => state.forget({ missing: true }));
    await feed.load();
    expect(await servers.lines(target)).toEqual(['1', '2']);
  });

  test('a source that was put aside under another name goes on from its position', async () => {
    const source = await servers.table(type, '(id int, v int)', 'VALUES (1, 10), (2, 20)');
    const from = { ...source, incremental: { column: 'id' } };
    const feed = await project({ from, to: { type: 'hive', table: 't', mode: 'append' } });
    const edit = { from: { ...from, table: [`${source.table}_old`, source.table] } };
    await feed.load();
    await sql(`INSERT INTO ${source.table} VALUES (3, 30)`);
    await sql(`ALTER TABLE ${source.table} RENAME TO ${source.table}_old`);
    await sql(`CREATE TABLE ${source.table} (id int, v int)`);
    await sql(`INSERT INTO ${source.table} VALUES (4, 40)`);
    await expect(feed.load(edit)).rejects.toThrow(/has the very rows that were loaded from/);
    await feed.state((state) => state.accept(), edit);
    await feed.load(edit);
    expect(await feed.ids()).toEqual([1, 2, 3, 4]);
  });

  test('a cursor with new rows stops at a table that was dropped and made again, and forget refills it', async () => {
    const { source, target, feed } = await loadedCursor();
    await sql(`DROP TABLE ${target.table}; CREATE TABLE ${target.table} (id int)`);
    await sql(`INSERT INTO ${source.table} VALUES (2)`);
    await expect(feed.load()).rejects.toThrow(/emptied or dropped.*state forget/s);
    await feed.state((state) => state.forget({ missing: true }));
    await feed.load();
    expect(await servers.lines(target)).toEqual(['1', '2']);
  });

  test('a cursor stops once another job has overwritten its table', async () => {
    const { source, target, feed } = await loadedCursor();
    await sql(`INSERT INTO ${source.table} VALUES (2)`);
    await feed.load({ name: 'repair', from: source, to: { ...target, mode: 'overwrite' } });
    await expect(feed.load()).rejects.toThrow(/has overwritten .* since the cursor last moved/);
    expect(await servers.lines(target)).toEqual(['1', '2']);
  });

  test("an earlier date's upsert stops ahead of a later one's rows, until the order is said not to matter", async () => {
    const target = await servers.table(type, '(id int primary key, v text)');
    const feed = await project(
      { timezone: 'UTC', from: { type: 'file', path: '@[{dd}].csv' }, to: { ...target, mode: 'upsert' } },
      { '01.csv': 'id,v\n1,old\n', '02.csv': 'id,v\n1,new\n' },
    );
    await feed.load({}, on('03-02'));
    await expect(feed.load({}, on('03-01'))).rejects.toThrow(/older rows over newer ones/);
    expect(await servers.lines(target)).toEqual(['1|new']);
    await feed.state((state) => state.accept());
    expect(await feed.load({}, on('03-01'))).toBe(1);
  });
});
