/** A job that names no zone stops wherever an instant would meet a clock time. */
import { existsSync } from 'node:fs';
import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { testFolder } from '../../support/folder.js';
import { loadDirectly } from '../../support/steps.js';

const INSTANT = '2026-11-30T19:00:00Z';
const CLOCK = '2026-12-01 03:00:00';

async function load(value: string, column: object, job: { to?: object } & Record<string, unknown> = {}) {
  const folder = await testFolder({ 'in.csv': `at\n${value}\n` });
  const from = { type: 'file', path: 'in.csv', header: true, columns: [{ name: 'at', ...column }] };
  const to = { type: 'file', path: 'out', format: 'jsonl', mode: 'append', ...job.to };
  await loadDirectly(folder, { from, rejects: { max: 9 }, ...job, to }).catch((error) => {
    expect(existsSync(join(folder, 'out'))).toBe(false);
    throw error;
  });
  const [file = ''] = (await readdir(join(folder, 'out'))).filter((name) => name.endsWith('.jsonl'));
  return String(JSON.parse(await readFile(join(folder, 'out', file), 'utf8')).at);
}

const [instant, clock] = [{ type: 'timestamptz' }, { type: 'timestamp' }];
const sql = (expression: string, from = 'input') => ({
  transform: [{ sql: `SELECT ${expression} AS "at" FROM ${from}` }],
});

test.each([
  ['text with an offset to a timestamp', INSTANT, clock, {}, CLOCK],
  ['text with an offset to a date', '2026-11-30T16:00:00Z', { type: 'date' }, {}, '2026-12-01'],
  ['a pattern with an offset', '2026-11-30 19:00+00:00', { ...clock, format: 'yyyy-MM-dd HH:mmXXX' }, {}, CLOCK],
  ['text without an offset to an instant', CLOCK, instant, {}, `${CLOCK}+08`],
  ['a spelled-out day to an instant', '1 Dec 2026', instant, {}, '2026-12-01 00:00:00+08'],
  ['an instant to a timestamp', INSTANT, instant, { to: { columns: [{ name: 'at', ...clock }] } }, CLOCK],
  ['a timestamp to an instant', CLOCK, clock, { to: { columns: [{ name: 'at', ...instant }] } }, `${CLOCK}+08`],
  ['an instant in a pattern', INSTANT, instant, { to: { dateFormat: 'yyyy-MM-dd HH' } }, '2026-12-01 03'],
  ['a cast in SQL', INSTANT, instant, sql('"at"::DATE'), '2026-12-01'],
  ['a part of an instant in SQL', INSTANT, instant, sql('hour("at")'), '3'],
  ['SQL with a table function', INSTANT, instant, sql('hour("at")', 'input, range(1)'), '3'],
  ['from_unixtime', '1796065200', { type: 'bigint' }, sql('from_unixtime("at")'), CLOCK],
  ['unix_timestamp', CLOCK, {}, sql('unix_timestamp("at")'), '1796065200'],
  ['a check', INSTANT, instant, { checks: [{ sql: `SELECT hour("at") = 3 FROM input` }] }, `${CLOCK}+08`],
  ['a script', INSTANT, instant, { transform: [{ script: { run: 'cat', output: [{ name: 'at' }] } }] }, CLOCK],
])('%s needs a zone', async (_, value, column, job, expected) => {
  await expect(load(value, column, job)).rejects.toThrow(/needs a time zone.*Set timezone/);
  expect(await load(value, column, { ...job, timezone: 'Asia/Shanghai' })).toBe(expected);
});

test.each([
  ['an instant', INSTANT, instant, {}, '2026-11-30 19:00:00+00'],
  ['a clock time', '2026/12/01 03:00', clock, {}, CLOCK],
  ['SQL on clock times', CLOCK, clock, sql('date_format("at" + INTERVAL 1 HOUR, \'HH\')'), '04'],
  ['SQL with a table function', CLOCK, clock, sql('hour("at")', 'input, range(1)'), '3'],
  ['SQL that only compares instants', INSTANT, instant, sql('epoch(least("at", now()))::BIGINT > 0'), 'true'],
  ['SQL that names its zone', INSTANT, instant, sql(`"at" AT TIME ZONE 'Asia/Shanghai'`), CLOCK],
])('%s needs none', async (_, value, column, job, expected) => {
  expect(await load(value, column, job)).toBe(expected);
});

test.each([
  ['America/New_York', '2021-03-14 02:30:00', undefined],
  ['America/New_York', '2021-11-07 01:00:00', undefined],
  ['America/New_York', '2021-11-07 01:59:59', undefined],
  ['America/New_York', '2021-11-07 00:59:59', '-04'],
  ['America/New_York', '2021-11-07 02:00:00', '-05'],
  ['America/New_York', '2021-03-14 03:00:00', '-04'],
  ['Australia/Lord_Howe', '2021-04-04 01:45:00', undefined],
  ['Australia/Lord_Howe', '2021-04-04 01:15:00', '+11'],
])('in %s, the clock time %s is an instant only if it came exactly once', async (timezone, value, offset) => {
  for (const column of [instant, { ...instant, format: 'yyyy-MM-dd HH:mm:ss' }, clock]) {
    const loading = load(value, column, {
      timezone,
      rejects: { max: 0 },
      to: { columns: [{ name: 'at', ...instant }] },
    });
    if (offset) expect(await loading).toBe(value + offset);
    else await expect(loading).rejects.toThrow(/not a valid timestamptz/);
  }
});
