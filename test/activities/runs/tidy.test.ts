import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { tidy } from '../../../activities/runs/tidy.js';
import { filesUnder, testFolder, writeFiles } from '../../support/folder.js';
import { attemptIn, openSteps } from '../../support/steps.js';

test('old staged files and rejects go, but never what an open delivery needs', async ({ onTestFinished }) => {
  const folder = await testFolder({ 'in.csv': 'id\n1\nbad\n' });
  const job = {
    from: { type: 'file', path: 'in.csv', columns: [{ name: 'id', type: 'int' }] },
    rejects: { max: 1 },
    to: { type: 'hive', table: 't', mode: 'append' },
  };
  const [abandoned, open] = [await openSteps(folder, job), await openSteps(folder, job)];
  await abandoned.stage();
  const delivery = await (await open.stage())?.begin();
  const loads = async () =>
    new Set((await filesUnder(join(folder, 'home/state/staging'))).map((path) => path.split('/')[0])).size;
  const tidyAfter = async (days: number) => {
    vi.setSystemTime(vi.getRealSystemTime() + days * 86_400_000);
    await attemptIn(folder, (attempt) => tidy(attempt, open));
    return [await loads(), (await abandoned.rejects()).length];
  };
  onTestFinished(() => void vi.useRealTimers());
  expect([await tidyAfter(6), await tidyAfter(8), await tidyAfter(91)]).toEqual([
    [2, 1],
    [1, 1],
    [1, 0],
  ]);
  expect(await delivery?.finish()).toMatchObject({ written: 1 });
});

test("one project's keep never removes another's files", async ({ onTestFinished }) => {
  const folder = await testFolder({ 'in.csv': 'id\n1\nbad\n' });
  const job = {
    from: { type: 'file', path: 'in.csv', columns: [{ name: 'id', type: 'int' }] },
    rejects: { max: 1 },
    to: { type: 'hive', table: 't', mode: 'append' },
  };
  const open = async (rejects: string) => {
    await writeFiles(folder, { 'loadline.yaml': `keep: { rejects: ${rejects} }` });
    const steps = await openSteps(folder, job);
    await steps.stage();
    return steps;
  };
  const [long, short] = [await open('365d'), await open('1s')];
  onTestFinished(() => void vi.useRealTimers());
  for (const days of [1, 100]) {
    vi.setSystemTime(vi.getRealSystemTime() + days * 86_400_000);
    await attemptIn(folder, (attempt) => tidy(attempt, short));
    expect([(await long.rejects()).length, (await short.rejects()).length]).toEqual([1, 0]);
  }
});
