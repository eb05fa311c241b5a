/** Reads a Stream Load's body into rows, and filters those that Doris would. */
import { isUtf8 } from 'node:buffer';
import { holds, type Partition, Refusal, type Row, type Table } from './cluster.js';
import { commaList } from './definitions.js';
import { isTooLong, store } from './values.js';

type Headers = Record<string, string>;
/** Undefined is a key that a JSON row lacks. */
type Fields = (string | null | undefined)[];

export const separator = (text: string) =>
  /^\\x[0-9a-f]+$/i.test(text) ? Buffer.from(text.slice(2), 'hex').toString() : text.replace('\\n', '\n');

export interface Plan {
  table: Table;
  headers: Headers;
  /** As the request spells them. */
  names: string[];
  partitions: Partition[];
}

export function plan(table: Table, headers: Headers): Plan {
  const names = headers.columns
    ? commaList(headers.columns).items.map((name) => name.replace(/^`|`$/g, '').replaceAll('``', '`'))
    : table.columns.map(({ name }) => name);
  const repeated = names.find((name, index) => names.indexOf(name) !== index);
  if (repeated) throw new Refusal(`Duplicate column: ${repeated}`);
  for (const { name, nullable, default: fallback } of table.columns) {
    if (!nullable && fallback === null && !names.some((other) => other.toLowerCase() === name.toLowerCase()))
      throw new Refusal(`Column has no default value. column: ${name}`);
  }
  if (headers.partitions && headers.temporary_partitions)
    throw new Refusal('Can not specify both partitions and temporary partitions');
  const among = headers.temporary_partitions ? table.temporary : table.partitions;
  const partitions = (headers.temporary_partitions ?? headers.partitions)?.split(',').map((name) => {
    const partition = among.find((other) => other.name === name.trim());
    if (!partition) throw new Refusal(`Unknown partition '${name}' in table '${table.name}'`);
    return partition;
  });
  return { table, headers, names, partitions: partitions ?? [...among] };
}

function jsonFields(record: Record<string, unknown>, names: string[]): Fields {
  return names.map((name) => {
    const value = Object.hasOwn(record, name) ? record[name] : undefined;
    if (value === undefined || value === null || typeof value === 'string') return value;
    // Old versions keep six decimals of a number.
    return typeof value === 'number' && !Number.isInteger(value) ? value.toFixed(6) : JSON.stringify(value);
  });
}

/** Each record's text, with its fields or the reason why it has none. */
function* records({ headers, names }: Plan, body: Buffer): Generator<[string, Fields | string]> {
  const isJson = headers.format === 'json';
  const whole = body.toString('latin1').replace(/^\xef\xbb\xbf/, '');
  const isOneDocument = isJson && headers.read_json_by_line !== 'true';
  for (const raw of isOneDocument ? [whole] : whole.split(separator(headers.line_delimiter ?? '\n'))) {
    if (raw === '') continue;
    const line = Buffer.from(raw, 'latin1').toString();
    if (!isUtf8(Buffer.from(raw, 'latin1'))) yield [line, 'Unable to display, only support csv data in utf8 codec'];
    else if (isJson) {
      try {
        const value = JSON.parse(line);
        for (const record of headers.strip_outer_array === 'true' ? value : [value])
          yield [JSON.stringify(record), jsonFields(record, names)];
      } catch {
        yield [line, 'Parse json data for JsonDoc failed'];
      }
    } else {
      const fields = line.split(separator(headers.column_separator ?? '\t'));
      const mismatch = `actual column number in csv file is ${fields.length > names.length ? 'more' : 'less'} than schema column number`;
      yield [line, fields.length === names.length ? fields.map((text) => (text === '\\N' ? null : text)) : mismatch];
    }
  }
}

function toRow({ table, headers }: Plan, positions: number[], fields: Fields): Row | string {
  const row: Row = [];
  for (const [index, { name, type, nullable, default: fallback }] of table.columns.entries()) {
    const given = fields[positions[index]];
    const text = given === undefined ? fallback : given;
    const value = text === null ? null : store(text, type);
    if (value === undefined && headers.strict_mode === 'true')
      return `column(${name}) value is incorrect while strict mode is true, src value is ${text}`;
    if ((value ?? null) === null && !nullable) return `column(${name}) values is null while columns is not nullable`;
    if (value && isTooLong(value, type)) return `column_name[${name}], the length of input is too long than schema`;
    row.push(value ?? null);
  }
  return row;
}

export function scan(planned: Plan, body: Buffer) {
  const { table, names, partitions } = planned;
  const positions = table.columns.map(({ name }) =>
    names.findIndex((other) => other.toLowerCase() === name.toLowerCase()),
  );
  const accepted: [Partition, Row][] = [];
  const errors: string[] = [];
  for (const [line, fields] of records(planned, body)) {
    const row = typeof fields === 'string' ? fields : toRow(planned, positions, fields);
    const partition = typeof row !== 'string' && partitions.find((other) => holds(table, other, row));
    if (partition) accepted.push([partition, row as Row]);
    else errors.push(`Reason: ${typeof row === 'string' ? row : 'no partition for this tuple'}. src line [${line}]; `);
  }
  return { accepted, errors };
}
