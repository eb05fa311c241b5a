/** Every column type, there and back. The databases themselves say whether what returned is what left. */
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { useGbase } from '../../doubles/gbase/use.js';
import { type DatabaseType, useDatabases } from '../../support/databases.js';
import { testFolder } from '../../support/folder.js';
import { loadDirectly } from '../../support/steps.js';
import { paloTable } from '../../targets/palo.js';

const servers = useDatabases();
const { gbase, newTable } = useGbase();

/** A type, the other database's type for it, and values as SQL. */
type Case = [type: string, other: string, ...values: string[]];

const utf8 = (text: string) => `_utf8mb4 X'${Buffer.from(text).toString('hex')}'`;
const TEXTS = ['', ' a ', 'NULL', '\\N', '\\.', 'a\n\\.\nb', '"q", \'s\'\t\\', 'a\r\nb\r', '汉字😀', '\ufeffa', '?'];
const NINES = '9'.repeat(38);

const CASES: Record<DatabaseType, Case[]> = {
  mysql: [
    ['tinyint(1)', 'smallint', '-128', '2', '127'],
    ['tinyint unsigned', 'smallint', '255'],
    ['smallint unsigned', 'int', '65535'],
    ['mediumint', 'int', '-8388608'],
    ['int(8) unsigned zerofill', 'bigint', '4294967295', '42'],
    ['bigint', 'bigint', '-9223372036854775808', '9007199254740993'],
    ['bigint unsigned', 'numeric(20)', '18446744073709551615'],
    ['decimal(38,0)', 'numeric(38)', NINES, `-${NINES}`],
    ['decimal(38,38)', 'numeric(38,38)', `0.${NINES}`, '0'],
    ['decimal(65,30)', 'numeric(65,30)', `-${'9'.repeat(35)}.${'1'.repeat(30)}`, '0.5'],
    ['float', 'real', '1.2345678', '3.4028234e38', '1e-37', '16777216'],
    ['float(7,2)', 'real', '12345.67'],
    ['double', 'float8', '0.1e0 + 0.2e0', '1.7976931348623157e308', '5e-324'],
    ['bit(1)', 'boolean', '1', '0'],
    ['bit(64)', 'numeric(20)', '18446744073709551615', '49'],
    ['year', 'smallint', '2155', '0'],
    ['date', 'date', "'0001-01-01'", "'1582-10-10'", "'9999-12-31'"],
    [
      'datetime(6)',
      'timestamp',
      "'1988-04-17 02:30:00.000001'",
      "'2026-03-08 02:30:00'",
      "'9999-12-31 23:59:59.999999'",
    ],
    // The second and third are the same time on the server's clocks.
    ['timestamp(6) NULL', 'timestamptz', "'1970-01-01 00:00:01'", "'2025-11-02 05:30:00.5'", "'2025-11-02 06:30:00.5'"],
    ['time(6)', 'text', "'-838:59:59'", "'12:00:00.000001'"],
    ['char(4)', 'char(4)', "'ab'", "''"],
    ['varchar(20)', 'varchar(20)', ...TEXTS.map(utf8)],
    ['text CHARACTER SET gbk', 'text', "'東方'"],
    ['text CHARACTER SET latin1', 'text', "'é€'"],
    ["enum('a''b','c,\\\\d','')", 'text', "'a''b'", "'c,\\\\d'", "''"],
    ["set('x','y')", 'text', "'y,x'", "''"],
    ['json', 'json', `'{"a": 1.50, "b": [12345678901234567890123, "汉"]}'`],
    ['uuid', 'uuid', "'123e4567-e89b-12d3-a456-426614174000'"],
    ['binary(3)', 'bytea', "X'00ff'"],
    ['blob', 'bytea', "X'000a0d22275cff'", "X''"],
  ],
  postgres: [
    ['boolean', 'boolean', 'true', 'false'],
    ['smallint', 'smallint', '-32768'],
    ['bigint', 'bigint', '9223372036854775807'],
    ['numeric(38,10)', 'decimal(38,10)', `-${'9'.repeat(28)}.0000000001`],
    ['numeric', 'text', `${NINES}${NINES}.10`, "'NaN'"],
    ['real', 'float', '1.2345678', '3.4028235e38'],
    ['float8', 'double', '0.1::float8 + 0.2::float8', '1e-300'],
    ['date', 'date', "'0001-01-01'", "'1500-02-28'"],
    ['timestamp', 'datetime(6)', "'1991-04-14 02:30:00.123456'", "'0001-01-01 00:00:00'"],
    ['timestamptz', 'timestamp(6) NULL', "'2025-10-26 00:30:00.000001Z'", "'2025-10-26 01:30:00Z'"],
    // Amsterdam's offset then had seconds in it.
    ['timestamptz', 'text', "'1900-01-01 00:00:00Z'", "'1988-09-10 16:30:00Z'", "'1500-01-01 00:00:00Z'"],
    ['time', 'time(6)', "'24:00:00'", "'01:02:03.000004'"],
    ['timetz', 'text', "'01:02:03+05:45'"],
    ['interval', 'text', "'-1 year 2 days -00:00:00.000001'"],
    ['text', 'text', ...TEXTS.map((text) => `$$${text}$$`)],
    ['char(5)', 'char(5)', "'汉'"],
    ['bytea', 'blob', "'\\x005cff'", "''"],
    ['jsonb', 'json', `'{"n": 0.10000000000000000001}'`],
    ['uuid', 'char(36)', "'123e4567-e89b-12d3-a456-426614174000'"],
    ['bit(3)', 'text', "B'010'"],
    ['inet', 'text', "'192.0.2.1/24'"],
    ['text[]', 'text', `ARRAY['a,b', NULL, 'NULL', '"']`],
    ['int4range', 'text', "'[1,5)'"],
    ['price', 'decimal(5,2)', '1.25'],
  ],
};

beforeAll(() => servers.postgres.sql('CREATE DOMAIN price AS numeric(5,2)'));

const definition = (types: string[]) => `(id int, ${types.map((type, index) => `c${index} ${type}`).join(', ')})`;

/** The last row is all NULL. A text format rejects bytes that are not UTF-8, so it is given none. */
async function filled(type: DatabaseType, format?: string, all = CASES[type]) {
  const cases = all.map((c) => (format === 'csv' ? (c.map((sql) => sql.replace(/ff'$/, "7f'")) as Case) : c));
  const rows = Array.from({ length: TEXTS.length + 1 }, (_, row) => [row, ...cases.map((c) => c[row + 2] ?? 'NULL')]);
  await servers.mysql.sql("SET time_zone = '+00:00'");
  const table = await servers.table(
    type,
    definition(cases.map(([own]) => own)),
    `VALUES ${rows.map((row) => `(${row})`)}`,
  );
  const exact = ([own]: Case, index: number) => {
    if (type === 'postgres') return `c${index}::text AS c${index}`;
    return /^float/.test(own) ? `c${index} + 0e0` : `hex(concat(c${index}))`;
  };
  const lines = (of: typeof table) => servers.lines(of, `id, ${cases.map(exact)}`);
  return {
    table,
    empty: () => servers.table(type, definition(cases.map(([own]) => own))),
    async expectSame(copy: typeof table) {
      expect(await lines(copy)).toEqual(await lines(table));
      expect(await lines(copy)).toHaveLength(rows.length);
    },
  };
}

describe.each([
  ['Asia/Shanghai', 'America/Sao_Paulo'],
  ['America/Los_Angeles', 'Asia/Shanghai'],
])('with the process in %s and the job in %s', (processZone, timezone) => {
  const original = process.env.TZ;
  beforeAll(() => void Object.assign(process.env, { TZ: processZone }));
  afterAll(() => void (original === undefined ? delete process.env.TZ : Object.assign(process.env, { TZ: original })));

  const copy = async (folder: string, from: object, to: object) =>
    expect(
      await loadDirectly(folder, { timezone, from, to: { ...to, mode: 'overwrite' }, rejects: { max: 99 } }),
    ).toMatchObject({ rejects: [] });

  describe.each([
    ['mysql', 'postgres'],
    ['postgres', 'mysql'],
  ] as const)('every %s type', (type, otherType) => {
    test(`returns exact from ${otherType}`, async () => {
      const [folder, source] = [await testFolder(), await filled(type)];
      const other = await servers.table(otherType, definition(CASES[type].map(([, name]) => name)));
      const back = await source.empty();
      await copy(folder, source.table, other);
      await copy(folder, other, back);
      await source.expectSame(back);
    });

    test.each(['parquet', 'csv'])('returns exact from %s', async (format) => {
      const [folder, source] = [await testFolder(), await filled(type, format)];
      const back = await source.empty();
      await copy(folder, source.table, { type: 'file', path: 'out', format });
      await copy(folder, { type: 'file', path: `out/*.${format}`, format }, back);
      await source.expectSame(back);
    });
  });
});

describe.each(['mysql', 'postgres'] as const)('every %s type', (type) => {
  const timezone = 'America/Sao_Paulo';
  const inMysql = ([own, other]: Case) => (type === 'mysql' ? own : other);
  const copy = async (from: object, to: object) =>
    loadDirectly(await testFolder(), { timezone, from, to: { ...to, mode: 'append' } });

  test('returns exact from GBase, or is refused by name', async () => {
    const isRefused = (c: Case) => /^(bit|binary|blob)/.test(inMysql(c));
    const cases = CASES[type].filter((c) => !isRefused(c));
    // GBase has no unsigned types.
    const inGbase = (c: Case) => (c[0].includes('unsigned') ? c[1] : inMysql(c));
    const source = await filled(type, undefined, cases);
    const [{ to, table }, back] = [await newTable(definition(cases.map(inGbase)).slice(1, -1)), await source.empty()];
    await copy(source.table, to);
    await copy({ type: 'mysql', ...gbase.backend, table }, back);
    await source.expectSame(back);
    for (const refused of CASES[type].filter(isRefused)) {
      const from = await servers.table(type, definition([refused[0]]));
      await expect(copy(from, (await newTable(`id int, c0 ${inMysql(refused)}`)).to)).rejects.toThrow(
        /Column c0 of .* which Loadline cannot write/,
      );
    }
  });

  test('returns exact from PALO', async () => {
    const inPalo = (c: Case) => {
      const name = inMysql(c)
        .replace(/^bit\(1\)/, 'boolean')
        .replace(/^(bit|bigint unsigned).*/, 'largeint');
      if (/^(tiny|small|medium|)int|^year/.test(name)) return 'bigint';
      // PALO has no instants, so those go into text, with their offset.
      return /^(boolean|\w+int|float|double|datetime\(6\)|date|decimal\((38|5),\d+\))/.exec(name)?.[0] ?? 'string';
    };
    // Binary goes into text, where bytes that are not UTF-8 are rejects.
    const source = await filled(type, 'csv');
    const palo = await paloTable(`${definition(CASES[type].map(inPalo))} DUPLICATE KEY(id)`);
    await copy(source.table, palo.to);
    const lines = (await palo.select()).map((row) => `${JSON.stringify(row)}\n`);
    const [folder, back] = [await testFolder({ 'in.jsonl': lines.join('') }), await source.empty()];
    const from = { type: 'file', path: 'in.jsonl', format: 'jsonl' };
    await loadDirectly(folder, { timezone, from, to: { ...back, mode: 'append' } });
    await source.expectSame(back);
  });
});

test('every mysql type is exact through INSERT, where local_infile is off', async () => {
  const [folder, source] = [await testFolder(), await filled('mysql')];
  const back = await source.empty();
  await servers.mysql.sql("SET GLOBAL local_infile = 0, GLOBAL sql_mode = 'NO_BACKSLASH_ESCAPES,ANSI_QUOTES'");
  try {
    await loadDirectly(folder, { from: source.table, to: { ...back, mode: 'append' } });
  } finally {
    await servers.mysql.sql('SET GLOBAL local_infile = 1, GLOBAL sql_mode = DEFAULT');
  }
  await source.expectSame(back);
});

test('a TIMESTAMP is the same instant in both databases, through a query too', async () => {
  const { table, ...server } = await servers.table('mysql', '(at timestamp(6) NULL, f float)');
  await servers.mysql.sql(`SET time_zone = '+00:00';
    INSERT INTO ${table} VALUES ('2025-11-02 05:30:00.25', 1.2345678), ('2025-11-02 06:30:00.25', 1.2345678)`);
  const to = await servers.table('postgres', '(at timestamptz, f real)');
  await loadDirectly(await testFolder(), {
    from: { ...server, query: `SELECT * FROM ${table};` },
    to: { ...to, mode: 'append' },
  });
  expect(await servers.lines(to, 'extract(epoch FROM at), f')).toEqual([
    '1762061400.250000|1.2345678',
    '1762065000.250000|1.2345678',
  ]);
});

test.each([
  ['mysql', 'point', /Column c of .* has the type (geometry|point), which Loadline cannot/],
  ['postgres', 'money', /Column c of .* has the type money, which Loadline cannot/],
] as const)('%s: %s is refused by name, in both directions', async (type, name, message) => {
  const folder = await testFolder({ 'in.csv': 'id,c\n1,1\n' });
  const table = await servers.table(type, `(id int, c ${name})`);
  const to = { ...table, mode: 'append' };
  await expect(loadDirectly(folder, { from: table, to: { type: 'hive', table: 't', mode: 'append' } })).rejects.toThrow(
    message,
  );
  await expect(loadDirectly(folder, { from: { type: 'file', path: 'in.csv' }, to })).rejects.toThrow(message);
});

/** A type, a value that fits, and values that the server would alter or refuse. */
const ALTERED: Record<DatabaseType, Case[]> = {
  mysql: [
    ['int NOT NULL', '1', ''],
    ['tinyint unsigned', '255', '256', '-1'],
    ['mediumint', '8388607', '8388608'],
    ['bit(3)', '7', '8'],
    ['year', '1901', '69'],
    ['decimal(5,2) unsigned', '1.5', '1.005', '-1'],
    ['decimal(50,1)', '1.50', '1.55', '1e5'],
    ['double(5,2)', '1.25', '1.255', '1000'],
    ['double', '1', 'NaN'],
    ['char(3)', 'a', 'a ', 'abcd'],
    ['tinytext', 'é'.repeat(127), 'é'.repeat(128)],
    ['varchar(5) CHARACTER SET utf8mb3', '汉', '😀'],
    ['varchar(5) CHARACTER SET latin1', '€', '汉'],
    ['binary(2)', 'ab', 'a'],
    ['datetime', '2026-01-01 00:00:00', '2026-01-01 00:00:00.5'],
    ['timestamp NULL', '2038-01-01 00:00:00', '2040-01-01 00:00:00'],
    ['time(1)', '1:00:00.50', '1:00:00.55', '839:00:00'],
    ["enum('a','b')", 'a', 'A', '1'],
    ["set('a','b')", 'b', '"b,a"'],
  ],
  postgres: [
    ['int NOT NULL', '1', ''],
    ['text', 'a', 'a\0b'],
    ['varchar(2)', 'ab', 'ab '],
    ['price', '1.25', '1.255'],
    ['numeric', '1e5', 'one'],
    ['numeric(50,1)', '1.5', '1.55'],
    ['timestamp(3)', '2026-01-01 00:00:00.123', '2026-01-01 00:00:00.1234'],
    ['time(0)', '01:00:00', '01:00:00.5'],
    ['uuid', '123e4567-e89b-12d3-a456-426614174000', '123'],
    ['jsonb', '"[""info,]""]"', '[1', '[NaN]', '"[1,]"'],
  ],
};

test.each(['mysql', 'postgres'] as const)('a value that %s would alter is a reject', async (type) => {
  const cases = ALTERED[type];
  const good = cases.map(([, value]) => value);
  const bad = cases.flatMap(([, , ...values], index) =>
    values.map((value) => ({ column: `c${index}`, row: good.with(index, value) })),
  );
  const lines = [cases.map((_, index) => `c${index}`), good, ...bad.map(({ row }) => row)];
  const folder = await testFolder({ 'in.csv': lines.map((line) => `${line.join(',')}\n`).join('') });
  const to = { ...(await servers.table(type, definition(cases.map(([name]) => name)))), mode: 'append' };
  const { written, rejects } = await loadDirectly(folder, {
    from: { type: 'file', path: 'in.csv' },
    to,
    rejects: { max: 99 },
  });
  expect(rejects.map(({ column }) => column)).toEqual(bad.map(({ column }) => column));
  expect(written).toBe(1);
});
