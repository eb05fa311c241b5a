/** Cuts a file into records and fields, and judges each value, as GBase 8a's loader is documented to. */
import { generalError, type LoadStatement } from './grammar.js';

export interface TableColumn {
  Field: string;
  Type: string;
  Null: string;
  Default: string | null;
}

/** Undefined takes the column's default. */
export type Value = string | null | undefined;

const MAX_LINE_BYTES = 4 * 2 ** 20;
const INTEGER_BITS: Record<string, bigint> = { tinyint: 8n, smallint: 16n, mediumint: 24n, int: 32n, bigint: 64n };

function split(bytes: Buffer, separator: Buffer, enclosure?: Buffer) {
  const pieces: Buffer[] = [];
  for (let start = 0; start <= bytes.length; ) {
    const closing = enclosure && bytes[start] === enclosure[0] ? bytes.indexOf(enclosure, start + 1) : -1;
    const found = bytes.indexOf(separator, Math.max(start, closing));
    const end = found === -1 ? bytes.length : found;
    pieces.push(bytes.subarray(start, end));
    start = end + separator.length;
  }
  return pieces;
}

/** What a long line has beyond its widths is dropped without a word. */
function slice(line: Buffer, widths: number[]) {
  let end = 0;
  const fields = widths.map((width) => {
    end += width;
    return line.subarray(end - width, end);
  });
  return line.length < end ? [] : fields;
}

function readValue(field: Buffer, load: LoadStatement): Value {
  if (load.nullValue?.equals(field)) return null;
  const text = new TextDecoder(load.charset, { ignoreBOM: true }).decode(field);
  const mark = load.enclosure?.toString();
  const isEnclosed = mark !== undefined && text.length > 1 && text.startsWith(mark) && text.endsWith(mark);
  if (!isEnclosed && /^ *$/.test(text)) return undefined;
  const inner = isEnclosed ? text.slice(1, -1) : text;
  if (load.preserved === '') return inner;
  return inner.replace(load.preserved ? (/^L/i.test(load.preserved) ? / +$/ : /^ +/) : /^ +| +$/g, '');
}

const isDay = (text: string) => /^\d{4}-\d\d-\d\d$/.test(text) && new Date(text).toJSON()?.startsWith(text) === true;

function fits(value: Value, column: TableColumn, load: LoadStatement) {
  if (value === undefined) return column.Null === 'YES' || column.Default !== null;
  if (value === null) return column.Null === 'YES';
  const [, kind = '', size] = /^(\w+)(?:\((\d+))?/.exec(column.Type) ?? [];
  const bits = INTEGER_BITS[kind];
  if (bits) return /^[+-]?\d+$/.test(value) && BigInt.asIntN(Number(bits), BigInt(value)) === BigInt(value);
  if (/decimal|double|float/.test(kind)) return /^[+-]?\d+(\.\d+)?(e[+-]?\d+)?$/.test(value);
  if (kind === 'date') return isDay(value);
  if (/datetime|timestamp/.test(kind)) {
    const [, day = '', fraction] = /^(\S+) (?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,6})?$/.exec(value) ?? [];
    return isDay(day) && (fraction !== undefined) === (load.formats[kind] === '%Y-%m-%d %H:%i:%s.%f');
  }
  return size === undefined || kind === 'time' || [...value].length <= Number(size);
}

export function readRecords(file: Buffer, load: LoadStatement, columns: TableColumn[], refused?: string) {
  const rows: Value[][] = [];
  const skipped: { offset: number; data: Buffer; column: number; reason: string }[] = [];
  let next = 0;
  for (const [index, line] of split(file, load.lineEnd).entries()) {
    const offset = next;
    next += line.length + load.lineEnd.length;
    if (index < load.ignored || offset === file.length) continue;
    if (line.length > MAX_LINE_BYTES) throw generalError('Line length is more than gbase_loader_max_line_length');
    const fields = load.widths ? slice(line, load.widths) : split(line, load.terminator as Buffer, load.enclosure);
    const values = fields.map((field) => readValue(field, load));
    while (load.autofills && values.length < columns.length) values.push(undefined);
    const skip = (column: number, reason: string) =>
      skipped.push({ offset, data: file.subarray(offset, next), column, reason });
    const bad = columns.findIndex(
      (column, position) => !fits(values[position], column, load) || (refused && values[position] === refused),
    );
    if (values.length !== columns.length) skip(0, 'Wrong number of fields');
    else if (bad !== -1) skip(bad + 1, 'Out of range value');
    else rows.push(values);
  }
  return { rows, skipped };
}
