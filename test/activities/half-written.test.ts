import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { LocalStore } from '../../activities/stores/local.js';
import { filesUnder, stateLeftovers, testFolder } from '../support/folder.js';
import { openSteps } from '../support/steps.js';

const job = {
  from: { type: 'generate', rows: 1, columns: [{ name: 'a', value: 'x' }] },
  to: { type: 'hive', table: 't', mode: 'append' },
};

/** Leaves the step hanging, as a killed process does, between writing a file at such a path and renaming it. */
function diesWriting(path: RegExp, step: () => Promise<unknown>) {
  const store = LocalStore.prototype as unknown as { replace(from: string, to: string): Promise<void> };
  const { replace } = store;
  return new Promise<void>((died) => {
    const spy = vi.spyOn(store, 'replace').mockImplementation((from, to) => {
      if (!path.test(to)) return replace(from, to);
      spy.mockRestore();
      return new Promise(() => died());
    });
    void step();
  });
}

test('a retry removes the intent, claim, mark or checkpoint that a killed worker had half written', async () => {
  const folder = await testFolder();
  const staged = await (await openSteps(folder, job)).stage();
  if (!staged) throw new Error('Nothing was staged.');
  for (const path of [/\/intents\//, /\.claim$/]) await diesWriting(path, staged.begin);
  const delivery = await staged.begin();
  for (const path of [/\/marks\/.*\.checkpoint$/, /\/memory\/.*\.checkpoint$/])
    await diesWriting(path, delivery.finish);
  expect(await delivery.receipt()).toMatchObject({ written: 1 });
  expect(await stateLeftovers(join(folder, 'home'))).toEqual([]);
  expect(await filesUnder(join(folder, 'home/warehouse'))).toEqual([
    expect.stringMatching(/t\.json$/),
    expect.stringMatching(/\.parquet$/),
  ]);
});
