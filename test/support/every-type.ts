/** A value of every type that a table can have, as text that Loadline takes and that Hive prints. */
export const EVERY_TYPE = [
  ['tinyint', '-128'],
  ['smallint', '32767'],
  ['int', '-2147483648'],
  ['bigint', '9223372036854775807'],
  ['float', '1.5'],
  ['double', '0.1'],
  ['decimal(38,10)', '-1234567890123456789012345678.0123456789'],
  ['decimal(5,2)', '1.25'],
  ['string', '中文 🙂 "x"'],
  ['varchar(4)', '四个汉字'],
  ['char(2)', 'ab'],
  ['boolean', 'true'],
  ['date', '2024-02-29'],
  ['date', '1500-01-01'],
  ['timestamp', '2026-03-08 02:30:00.123456'],
  ['timestamp', '1969-12-31 23:59:58.5'],
  ['timestamp', '1582-10-15 00:00:00'],
  ['timestamp', '9999-12-31 23:59:59.999999'],
  ['date', '0001-01-01'],
  ['binary', 'bytes'],
].map(([type = '', value = ''], index) => ({ name: `c${index}`, type, value }));

export const EVERY_COLUMN = EVERY_TYPE.map(({ name, type }) => ({ name, type }));

/** One row of the values, and one of NULLs. */
export const EVERY_TYPE_JSONL = `${JSON.stringify(Object.fromEntries(EVERY_TYPE.map(({ name, value }) => [name, value])))}\n{}\n`;
