import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { LocalStore } from '../../activities/stores/local.js';
import { stateLeftovers, testFolder } from '../support/folder.js';
import { openSteps } from '../support/steps.js';

const job = {
  from: { type: 'generate', rows: 1, columns: [{ name: 'a', value: 'x' }] },
  to: { type: 'hive', table: 't', mode: 'append' },
};

/** Leaves the step hanging, as a killed process does, between writing a file in this folder and renaming it. */
function diesWriting(folder: string, step: () => Promise<unknown>) {
  const store = LocalStore.prototype as unknown as { replace(from: string, to: string): Promise<void> };
  const { replace } = store;
  return new Promise<void>((died) => {
    const spy = vi.spyOn(store, 'replace').mockImplementation((from, to) => {
      if (!to.includes(`/${folder}/`)) return replace(from, to);
      spy.mockRestore();
      return new Promise(() => died());
    });
    void step();
  });
}

test('a retry removes the intent or receipt that a killed worker had half written', async () => {
  const folder = await testFolder();
  const staged = await (await openSteps(folder, job)).stage();
  if (!staged) throw new Error('Nothing was staged.');
  await diesWriting('intents', staged.begin);
  const delivery = await staged.begin();
  await diesWriting('receipts', delivery.finish);
  expect(await delivery.receipt()).toMatchObject({ written: 1 });
  expect(await stateLeftovers(join(folder, 'home'))).toEqual([]);
});
