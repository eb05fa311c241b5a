import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Engine } from '../../../../activities/rows/engine.js';
import { readParquet } from '../../../../activities/rows/sql.js';
import { attemptIn, loadDirectly } from '../../../support/steps.js';
import { outFolder } from './support.js';

const AWKWARD = [...',;|"\'\\\t\n\r\b #.Nn0東张é', '\\N', '\\.', '\r\n', '||', 'null'];

const anyText = fc.string({
  unit: fc.oneof(fc.constantFrom(...AWKWARD, '\0', '😀'), fc.string({ unit: 'grapheme', minLength: 1, maxLength: 1 })),
  maxLength: 8,
});
const gbkText = fc.string({ unit: fc.constantFrom(...AWKWARD), maxLength: 8 });
const paddable = gbkText.map((text) => `<${text.replace(/[\r\n]/g, '')}>`);

const micros = fc.bigInt(-62_135_596_800_000_000n, 253_402_300_799_999_999n);
const digits = (count: bigint) => fc.bigInt(1n - 10n ** count, 10n ** count - 1n);

/** Each type with SQL for its values. Text goes in as hex, so that none of it is taken for a placeholder. */
const typesWith = (text: fc.Arbitrary<string>) => ({
  string: text.map((value) => `decode(unhex('${Buffer.from(value).toString('hex')}'))`),
  bigint: fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n).map((value) => `'${value}'`),
  'decimal(38,10)': digits(27n).map((value) => `'${value}.0123456789'`),
  'decimal(4,4)': digits(4n).map((value) => `(${value} * 0.0001)`),
  double: fc.double().map((value) => `'${value}'`),
  float: fc.float().map((value) => `'${value}'`),
  boolean: fc.boolean().map(String),
  date: micros.map((value) => `make_timestamp(${value})`),
  timestamp: micros.map((value) => `make_timestamp(${value})`),
});

const columns = Object.keys(typesWith(anyText)).map((type, index) => ({ name: `c${index}`, type }));
const padded = columns.map((column) => ({ ...column, width: 48 }));

function queries(text: fc.Arbitrary<string>) {
  const values = Object.entries(typesWith(text)).map(([type, sql]) =>
    fc.option(sql, { nil: 'null' }).map((value) => `${value}::${type}`),
  );
  const names = columns.map(({ name }) => name);
  return fc
    .array(fc.tuple(...values), { minLength: 120, maxLength: 120 })
    .map((rows) => `select * from (values ${rows.map((row) => `(${row})`)}) as generated(${names})`);
}

const textsOf = (folder: string, select: string) =>
  attemptIn(folder, async (attempt) => {
    const engine = await Engine.open({ ...attempt, timezone: 'UTC' });
    return (await engine.rows(`select columns(*)::varchar from (${select})`)).map((row) => Object.values(row));
  });

const SEEDED = { seed: 20_260_301, numRuns: 1, endOnFailure: true };

test.each<[string, object, fc.Arbitrary<string>]>([
  ['csv', {}, anyText],
  ['csv in another dialect', { delimiter: ';', quote: "'", nullValue: '\\N', header: false }, anyText],
  ['csv with a long delimiter', { delimiter: '||', nullValue: 'null' }, anyText],
  ['gzipped csv in GBK', { delimiter: '|', encoding: 'gbk', compression: 'gzip' }, gbkText],
  ['csv in UTF-16', { encoding: 'utf-16' }, anyText],
  ['fixed', { format: 'fixed', columns: padded }, paddable],
  ['fixed in GB18030', { format: 'fixed', columns: padded, encoding: 'gb18030' }, paddable],
  ['jsonl', { format: 'jsonl' }, anyText],
  ['parquet', { format: 'parquet' }, anyText],
])('any value comes back from %s', async (_, layout, text) => {
  const property = fc.asyncProperty(queries(text), async (sql) => {
    const { folder, load } = await outFolder();
    await load(sql, layout);
    await loadDirectly(folder, {
      from: { type: 'file', path: 'out', columns, ...layout },
      to: { type: 'file', path: 'back', format: 'parquet', fileName: 'rows', mode: 'overwrite' },
    });
    const back = `from ${readParquet([join(folder, 'back/rows')])}`;
    expect(await textsOf(folder, back)).toEqual(await textsOf(folder, sql));
  });
  await fc.assert(property, SEEDED);
});

test('any string comes back from escaped text', async () => {
  const controls: Record<string, string> = { n: '\n', r: '\r', t: '\t', b: '\b', f: '\f', v: '\v' };
  const unescaped = (field: string) =>
    field === '\\N' ? null : field.replace(/\\(.)/gs, (_, letter) => controls[letter] ?? letter);
  const property = fc.asyncProperty(queries(anyText), async (sql) => {
    const { folder, load, texts } = await outFolder();
    const strings = `select c0, c1, c0 || '!' as last from (${sql})`;
    await load(strings, { format: 'text' });
    const lines = (await texts()).join('').split('\n').slice(0, -1);
    expect(lines.map((line) => line.split('\t').map(unescaped))).toEqual(await textsOf(folder, strings));
  });
  await fc.assert(property, SEEDED);
});
