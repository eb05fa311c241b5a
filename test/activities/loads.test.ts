import { appendFile, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { filesUnder, testFolder, writeFiles } from '../support/folder.js';
import { loadDirectly, openSteps } from '../support/steps.js';
import { readTable } from '../support/warehouse.js';

const columns = [{ name: 'id', type: 'int' }, { name: 'name' }];
const job = (mode: string, more: object = {}, to: object = {}) => ({
  from: { type: 'file', path: 'in/*.csv', columns },
  to: { type: 'hive', table: 't', mode, ...to },
  ...more,
});
const ids = async (folder: string) => (await readTable(folder, 't', 'ORDER BY id')).map(({ id }) => id);
const csv = (...values: unknown[]) => `id,name\n${values.map((id) => `${id},x\n`).join('')}`;

describe('receipts', () => {
  test('a changed file is refused by name, and --again takes it', async () => {
    const folder = await testFolder({ 'in/a.csv': csv(1) });
    await loadDirectly(folder, job('append'));
    await appendFile(join(folder, 'in/a.csv'), '2,x\n');
    await expect(loadDirectly(folder, job('append'))).rejects.toThrow(/a\.csv has changed since it was appended/);
    await loadDirectly(folder, job('append'), { again: true });
    expect(await ids(folder)).toEqual([1, 1, 2]);
  });

  test('are kept by partition, and an overwrite voids those of what it replaced', async () => {
    const folder = await testFolder({ 'in/a.csv': csv(1), 'other.csv': csv(9) });
    const append = (dt: string) => loadDirectly(folder, job('append', {}, { partition: { dt } }));
    await append('a');
    await append('b');
    await loadDirectly(
      folder,
      job(
        'overwrite',
        { name: 'other', from: { type: 'file', path: 'other.csv', columns } },
        { partition: { dt: 'a' } },
      ),
    );
    expect([(await append('a')).written, (await append('b')).written]).toEqual([1, 0]);
    expect(await ids(folder)).toEqual([1, 1, 9]);
  });

  test("a source that cannot be pinned is known by its parameters and the run's time", async () => {
    const folder = await testFolder();
    const load = async (time: string, id: string) => {
      const from = { type: 'generate', rows: 1, columns: [{ name: 'id', type: 'int', value: '${id}' }] };
      return (await loadDirectly(folder, job('append', { from, params: { id } }), { time: `${time}T00:00:00Z` }))
        .written;
    };
    expect([
      await load('2026-01-01', '1'),
      await load('2026-01-01', '1'),
      await load('2026-01-01', '2'),
      await load('2026-01-02', '1'),
    ]).toEqual([1, 0, 1, 1]);
  });

  test('a load that was planned before an overlapping one landed plans anew', async () => {
    const folder = await testFolder({ 'in/a.csv': csv(1) });
    const first = await (await openSteps(folder, job('append'))).stage();
    await writeFiles(folder, { 'in/b.csv': csv(2) });
    const second = await (await openSteps(folder, job('append'))).stage();
    await (await first?.begin())?.finish();
    expect((await second?.begin())?.result).toEqual({ kind: 'replan' });
  });

  test('a command typed again that finishes its own interrupted append ends there, and any other goes on', async () => {
    for (const [command, expected] of [
      ['same', 1],
      ['other', 2],
    ] as const) {
      const folder = await testFolder();
      const generated = job('append', {
        from: { type: 'generate', rows: 1, columns: [{ name: 'id', type: 'bigint', random: [0, 1e15] }] },
      });
      const dead = await (await (await openSteps(folder, generated, { command: 'same' })).stage())?.begin();
      await dead?.send();
      await dead?.commit();
      await loadDirectly(folder, generated, { command });
      expect(await ids(folder)).toHaveLength(expected);
    }
  });
});

describe('a load that was left half published', () => {
  const dated = (dt: string) =>
    job(
      'append',
      { timezone: 'UTC', from: { type: 'generate', rows: 1, columns: [{ name: 'id', type: 'int', value: 1 }] } },
      { partition: { dt } },
    );
  async function interrupt(folder: string, definition: object, time: string) {
    const dead = await (await (await openSteps(folder, definition, { command: 'cron', time })).stage())?.begin();
    await dead?.send();
    await dead?.commit();
  }
  const partitions = async (folder: string) => (await readTable(folder, 't', 'ORDER BY dt')).map(({ dt }) => dt);

  test("does not stand in for the next night's load by the same command", async () => {
    const folder = await testFolder();
    await interrupt(folder, dated('@[{yyyyMMdd}]'), '2026-01-01T02:00:00Z');
    await loadDirectly(folder, dated('@[{yyyyMMdd}]'), { command: 'cron', time: '2026-01-02T02:00:00Z' });
    expect(await partitions(folder)).toEqual(['20260101', '20260102']);
  });

  test('counts as having changed the target when a retry of its run fails early', async () => {
    const folder = await testFolder();
    const tryOf = async (id: string) => (await openSteps(folder, dated('1'), { id })).stage();
    const [first, retry, other] = [await tryOf('run'), await tryOf('run'), await tryOf('other')];
    const delivery = await first?.begin();
    await delivery?.send();
    await delivery?.commit();
    expect([await retry?.discard(), await other?.discard()]).toEqual([true, false]);
    await delivery?.receipt();
    expect(await first?.discard()).toBe(true);
  });

  test('is not finished into a partition that the environment names later', async () => {
    const folder = await testFolder();
    onTestFinished(() => void vi.unstubAllEnvs());
    vi.stubEnv('DT', 'first');
    await interrupt(folder, dated('${env:DT}'), '2026-01-01T02:00:00Z');
    vi.stubEnv('DT', 'second');
    await expect(loadDirectly(folder, dated('${env:DT}'))).rejects.toThrow(/target is .*second.* began with .*first/);
    expect(await partitions(folder)).toEqual(['first']);
  });
});

describe('the gate', () => {
  test.each([
    [0, /1 row was rejected, and rejects.max allows 0.*a\.csv line 3, column id: The value is not a valid int/],
    ['24%', /allows 0/],
  ])('with rejects.max %s, stops a bad row and keeps its value out of the message', async (max, message) => {
    const folder = await testFolder({ 'in/a.csv': csv(1, 'private', 3, 4) });
    const error = await loadDirectly(folder, job('append', { rejects: { max } })).catch((thrown) => thrown);
    expect(error.message).toMatch(message);
    expect(error.message).not.toContain('private');
    expect(await ids(folder)).toEqual([]);
  });

  test.each([1, '25%', 'unlimited'])('with rejects.max %s, sets it aside with its position', async (max) => {
    const folder = await testFolder({ 'in/a.csv': csv(1, '2.5', 3, 4) });
    const result = await loadDirectly(folder, job('append', { rejects: { max } }));
    expect(result).toMatchObject({ read: 4, written: 3, rejected: 1 });
    expect(result.rejects).toMatchObject([
      { file: join(folder, 'in/a.csv'), line: 3, offset: 12, length: 6, column: 'id', data: '2.5,x' },
    ]);
  });

  test.each(['', csv()])('lets no empty input wipe a table: %j', async (empty) => {
    const folder = await testFolder({ 'in/a.csv': csv(1) });
    await loadDirectly(folder, job('overwrite'));
    await writeFiles(folder, { 'in/a.csv': empty });
    await expect(loadDirectly(folder, job('overwrite'))).rejects.toThrow(/no rows to load.*allowEmpty/);
    expect(await ids(folder)).toEqual([1]);
  });

  test('refuses a check on a column that the rows lack', async () => {
    const folder = await testFolder({ 'in/a.csv': csv(1) });
    await expect(loadDirectly(folder, job('append', { checks: [{ unique: 'idd' }] }))).rejects.toThrow(
      /names the column idd, but the rows have id, name/,
    );
  });

  test('runs checks on the transformed rows, and keeps the rows that offend', async () => {
    const folder = await testFolder({ 'in/a.csv': 'id,name\n1,a\n1,b\n2,\n-5,c\n' });
    const transform = [{ sql: 'select * from input where id > 0' }];
    const steps = await openSteps(
      folder,
      job('append', {
        transform,
        checks: [{ minRows: 4 }, { unique: ['ID'] }, { notNull: ['name'] }, { sql: 'select max(id) < 2 from input' }],
      }),
    );
    await expect(steps.stage()).rejects.toThrow(
      '4 checks failed: minRows is 4, but there are 3; ID must be unique (2 rows); name must not be NULL (1 row); "select max(id) < 2 from input" is not true.',
    );
    expect((await steps.rejects()).map(({ data }) => data).sort()).toEqual([
      '{"id":1,"name":"a"}',
      '{"id":1,"name":"b"}',
      '{"id":2,"name":null}',
    ]);
    await loadDirectly(
      folder,
      job(
        'append',
        { transform, checks: [{ minRows: 3, unique: ['id', 'name'] }, { notNull: 'dt' }] },
        { partition: { dt: 'a' } },
      ),
    );
    expect(await ids(folder)).toEqual([1, 1, 2]);
  });
});

test('a damaged staged file is never published', async () => {
  const folder = await testFolder({ 'in/a.csv': csv(1) });
  const staged = await (await openSteps(folder, job('append'))).stage();
  const staging = join(folder, 'home/state/staging');
  const path = join(staging, (await filesUnder(staging)).find((name) => name.endsWith('.parquet')) ?? '');
  await writeFile(path, (await readFile(path)).fill(0, 8, 16));
  await expect((await staged?.begin())?.finish()).rejects.toThrow(/is damaged/);
  expect(await ids(folder)).toEqual([]);
});

test('generate makes random values within their bounds, and refuses a constant of the wrong type', async () => {
  const folder = await testFolder();
  const generate = (generated: object[]) =>
    loadDirectly(folder, job('overwrite', { from: { type: 'generate', rows: 500, columns: generated } }));
  await generate([
    { name: 'id', type: 'tinyint', random: [-1, 1] },
    { name: 'name', random: [0, 40] },
    { name: 'day', type: 'date', random: ['2026-01-01', '2026-01-02'] },
    { name: 'at', type: 'timestamp', random: ['2026-01-01 00:00:00', '2026-01-01 00:00:01'] },
    { name: 'ok', type: 'boolean', random: [0, 1] },
    { name: 'nothing', type: 'int', value: null },
  ]);
  const rows = await readTable(folder, 't');
  const distinct = (column: string) => [...new Set(rows.map((row) => row[column]))].sort();
  expect(['id', 'day', 'at', 'ok', 'nothing'].map(distinct)).toEqual([
    [-1, 0, 1],
    ['2026-01-01', '2026-01-02'],
    ['2026-01-01 00:00:00', '2026-01-01 00:00:01'],
    [true],
    [null],
  ]);
  expect(Math.max(...rows.map(({ name }) => String(name).length))).toBeLessThanOrEqual(40);
  expect(distinct('name').length).toBeGreaterThan(400);
  await expect(generate([{ name: 'id', type: 'tinyint', value: 1.5 }])).rejects.toThrow(
    /Column id: "1.5" is not a valid tinyint/,
  );
});
