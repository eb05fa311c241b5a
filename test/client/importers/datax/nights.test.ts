import { join } from 'node:path';
import { expect, test } from 'vitest';
import { testFolder, writeFiles } from '../../../support/folder.js';
import { dataxJob, fromFile, indexed, linesOut, toFolder } from './jobs.js';
import { runDatax } from './run.js';

const appending = (folder: string, options: object = {}, setting = {}) =>
  dataxJob(
    fromFile(folder, { column: indexed('string'), ...options }),
    toFolder(folder, { writeMode: 'append' }),
    setting,
  );

test('a file that is replaced each night under one name is appended once a night', async () => {
  const folder = await testFolder();
  for (const rows of ['monday\n', 'tuesday\n']) {
    await writeFiles(folder, { 'in.csv': rows });
    await runDatax(folder, appending(folder));
    await runDatax(folder, appending(folder));
  }
  expect((await linesOut(folder)).sort()).toEqual(['monday', 'tuesday']);
});

test('a dated file that has changed is not appended beside its earlier rows', async () => {
  const folder = await testFolder({ 'in_20260131.csv': 'a\n' });
  const job = appending(folder, { path: join(folder, 'in_20260131.csv') });
  await runDatax(folder, job);
  await writeFiles(folder, { 'in_20260131.csv': 'a\nb\n' });
  await expect(runDatax(folder, job)).rejects.toThrow(/has changed since it was appended/);
});

test.each([{}, { loadline: { name: 'snapshot' } }])(
  'one file is appended once for each date in its columns, with %j',
  async (setting) => {
    const folder = await testFolder({ 'in.csv': 'a\n' });
    for (const value of ['20260101', '20260101', '20260102'])
      await runDatax(folder, appending(folder, { column: [...indexed('string'), { value }] }, setting));
    expect((await linesOut(folder)).sort()).toEqual(['a|20260101', 'a|20260102']);
  },
);
