/** Memory is held against the target before it decides anything. */
import { readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { filesUnder } from '../../support/folder.js';
import { openSteps } from '../../support/steps.js';
import { csv, ID, on, project } from './support.js';

const from = { type: 'file', path: 'in', columns: ID };
const to = { type: 'hive', table: 't', mode: 'append' };
const toFolder = { type: 'file', path: 'out', mode: 'append', header: false };

async function linesOut(folder: string) {
  const names = await filesUnder(join(folder, 'out'));
  const texts = await Promise.all(names.map((name) => readFile(join(folder, 'out', name), 'utf8')));
  return texts.join('').split('\n').filter(Boolean).map(Number).sort();
}

describe.each([
  ['the warehouse', to, 'home/warehouse'],
  ['a folder', toFolder, 'out'],
])('in %s', (_, target, root) => {
  async function loaded() {
    const feed = await project({ from, to: target }, { 'in/a.csv': csv(1) });
    await feed.load();
    return { ...feed, ids: () => (target === to ? feed.ids() : linesOut(feed.folder)) };
  }

  test.each(['restored', 'lost'])('a state store that was %s stops an append until it adopts the mark', async (how) => {
    const feed = await loaded();
    const restore = await feed.backUp();
    await feed.write({ 'in/b.csv': csv(2) });
    await feed.load();
    await (how === 'lost' ? feed.loseState() : restore());
    await feed.write({ 'in/c.csv': csv(3) });
    await expect(feed.load()).rejects.toThrow(/does not remember.*loadline state adopt test$/s);
    expect((await feed.state((state) => state.describe()))[0]?.target?.status).toBe('disagrees');
    await feed.state((state) => state.adopt());
    expect(await feed.load()).toBe(1);
    expect(await feed.ids()).toEqual([1, 2, 3]);
    expect(await feed.state((state) => state.describe())).toMatchObject([
      { target: { status: 'agrees' }, places: [{ loads: 3, files: 3, rows: 3 }], stops: [] },
    ]);
  });

  test('a target that was restored gets back what it lost', async () => {
    const feed = await loaded();
    const restore = await feed.backUp(root);
    await feed.write({ 'in/b.csv': csv(2) });
    await feed.load();
    await restore();
    await expect(feed.load()).rejects.toThrow(/may have been restored from a backup/);
    await feed.state((state) => state.adopt());
    await feed.load();
    expect(await feed.ids()).toEqual([1, 2]);
  });

  test('a target that was dropped stops an append, and forget loads it again', async () => {
    const feed = await loaded();
    await expect(feed.state((state) => state.forget({}))).rejects.toThrow(/Up to 1 .*--allow-duplicates/);
    await rm(feed.path(root), { recursive: true });
    await expect(feed.load()).rejects.toThrow(/emptied or dropped.*state forget test --missing\n/s);
    expect(await feed.load({ to: { ...target, drained: true } })).toBe(0);
    await feed.state((state) => state.forget({ missing: true }));
    await feed.load();
    expect(await feed.ids()).toEqual([1]);
  });

  test('a renamed job stops until its memory is moved, and then its old name does', async () => {
    const feed = await loaded();
    await feed.write({ 'in/b.csv': csv(2) });
    await expect(feed.load({ name: 'new' })).rejects.toThrow(/job test has already loaded .*state move test new/s);
    await feed.state((state) => state.move('test'), { name: 'new' });
    expect(await feed.load({ name: 'new' })).toBe(1);
    await expect(feed.load()).rejects.toThrow(/job new has already loaded/);
    expect(await feed.ids()).toEqual([1, 2]);
  });

  test.each(['begin', 'commit'])('a load that died after %s and whose state is lost lands once', async (last) => {
    const feed = await loaded();
    const restore = await feed.backUp();
    await feed.write({ 'in/b.csv': csv(2) });
    const dead = await (await (await openSteps(feed.folder, { from, to: target })).stage())?.begin();
    await dead?.send();
    if (last === 'commit') await dead?.commit();
    await restore();
    await expect(feed.load()).rejects.toThrow(/another home is writing/);
    vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 60_000, shouldAdvanceTime: true });
    onTestFinished(() => void vi.useRealTimers());
    if (last === 'commit') {
      await expect(feed.load()).rejects.toThrow(/has loaded rows into .*state adopt/s);
      await feed.state((state) => state.adopt());
    }
    await feed.load();
    expect(await feed.ids()).toEqual([1, 2]);
  });
});

test('emptying is noticed even after another job has filled the table again', async () => {
  const feed = await project({ from, to }, { 'in/a.csv': csv(1), 'other.csv': csv(2) });
  await feed.load();
  await rm(feed.path('home/warehouse/t'), { recursive: true });
  await feed.load({ name: 'other', from: { ...from, path: 'other.csv' } });
  await expect(feed.load()).rejects.toThrow(/emptied or dropped.*forget test --missing/s);
  await feed.state((state) => state.forget({ missing: true }));
  await feed.load();
  expect(await feed.ids()).toEqual([1, 2]);
});

test('retention in the target, and an emptied target that nothing is left out of, stop nothing', async () => {
  const dated = {
    timezone: 'UTC',
    from: { ...from, path: 'in/@[{MMdd}].csv' },
    to: { ...to, partition: { dt: '@[{MMdd}]' } },
  };
  const feed = await project(dated, { 'in/0301.csv': csv(1), 'in/0302.csv': csv(2), 'in/0303.csv': csv(3) });
  await feed.load({}, on('03-01'));
  await feed.load({}, on('03-02'));
  await rm(feed.path('home/warehouse/t/dt=0301'), { recursive: true });
  expect([await feed.load({}, on('03-02')), await feed.load({}, on('03-03'))]).toEqual([0, 1]);
  await expect(feed.load({}, on('03-01'))).rejects.toThrow(/emptied or dropped/);
});

test('forget --since takes back only the later slots', async () => {
  const feed = await project({ from, to }, { 'in/a.csv': csv(1) });
  await feed.load({}, on('03-01'));
  await feed.write({ 'in/b.csv': csv(2) });
  await feed.load({}, on('03-02'));
  await feed.state((state) => state.forget({ since: Date.parse('2026-03-02'), allowDuplicates: true }));
  await feed.load({}, on('03-03'));
  expect(await feed.ids()).toEqual([1, 2, 2]);
});

describe("a folder's overwrite", () => {
  const job = { from, to: { ...toFolder, mode: 'overwrite' } };

  test('removes its earlier files after the state store is lost', async () => {
    const feed = await project(job, { 'in/a.csv': csv(1) });
    await feed.load();
    await feed.loseState();
    await feed.load();
    expect(await linesOut(feed.folder)).toEqual([1]);
  });

  test("does not leave a renamed job's files beside its own", async () => {
    const feed = await project(job, { 'in/a.csv': csv(1) });
    await feed.load();
    await expect(feed.load({ name: 'new' })).rejects.toThrow(/state move test new/);
    await feed.state((state) => state.move('test'), { name: 'new' });
    await feed.load({ name: 'new' });
    expect(await linesOut(feed.folder)).toEqual([1]);
  });
});
