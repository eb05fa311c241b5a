/** Reads a Stream Load's body into rows, and filters those that Doris would. */
import { isUtf8 } from 'node:buffer';
import { DateTime } from 'luxon';
import { type Cluster, holds, type Partition, Refusal, type Row, type Table } from './cluster.js';
import { addAutoPartition, commaList } from './definitions.js';
import { logEntry, noPartitionEntry } from './error-log.js';
import { isTooLong, store, sumOfDigits } from './values.js';

type Headers = Record<string, string>;
/** Undefined is a key that a JSON row lacks. */
type Fields = (string | null | undefined)[];

export const separator = (text: string) =>
  /^\\x[0-9a-f]+$/i.test(text) ? Buffer.from(text.slice(2), 'hex').toString() : text.replace('\\n', '\n');

export interface Plan {
  cluster: Cluster;
  table: Table;
  headers: Headers;
  /** As the request spells them. */
  names: string[];
  partitions: Partition[];
}

export function plan(cluster: Cluster, table: Table, headers: Headers): Plan {
  const { timezone } = headers;
  if (timezone && !cluster.profile.takesAnyZone && !/\/|^CST$|^[+-]?\d\d?:\d\d$/.test(timezone))
    throw new Refusal(`Unknown or incorrect time zone: '${timezone}'`);
  if (table.properties['function_column.sequence_type'] && !headers['function_column.sequence_col'])
    throw new Refusal(`Table ${table.name} has sequence column, need to specify the sequence column`);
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
  return { cluster, table, headers, names, partitions: partitions ?? among };
}

function jsonFields(record: Record<string, unknown>, { cluster, names }: Plan): Fields {
  return names.map((name) => {
    const value = Object.hasOwn(record, name) ? record[name] : undefined;
    if (typeof value === 'string') return cluster.profile.hasRowScanner ? value.split('\0')[0] : value;
    if (value === undefined || value === null) return value;
    // Old versions keep six decimals of a number.
    return typeof value === 'number' && !Number.isInteger(value) ? value.toFixed(6) : JSON.stringify(value);
  });
}

/** Each record's text, with its fields or the reason why it has none. */
function* records(planned: Plan, body: Buffer): Generator<[string, Fields | string]> {
  const { headers, names } = planned;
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
          yield [JSON.stringify(record), jsonFields(record, planned)];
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

function toRow({ cluster, table, headers }: Plan, positions: number[], fields: Fields): Row | string {
  const row: Row = [];
  const zone = headers.timezone?.replace(/^[+-]/, 'UTC$&') ?? cluster.timeZone;
  for (const [index, { name, type, nullable, default: fallback, sameAs }] of table.columns.entries()) {
    let text = fields[positions[sameAs ? table.columns.findIndex((other) => other.name === sameAs) : index]];
    if (text === undefined)
      text = fallback === 'CURRENT_TIMESTAMP' ? DateTime.now().setZone(zone).toFormat('yyyy-MM-dd HH:mm:ss') : fallback;
    if (text !== null && type === 'double' && cluster.profile.hasRowScanner) text = sumOfDigits(text);
    const value = text === null ? null : store(text, type);
    if (value === undefined && headers.strict_mode === 'true')
      return `column(${name}) value is incorrect while strict mode is true, src value is ${text}`;
    if ((value ?? null) === null && !nullable) return `column(${name}) values is null while columns is not nullable`;
    if (value && isTooLong(value, type)) return `column_name[${name}], the length of input is too long than schema`;
    row.push(value ?? null);
  }
  return row;
}

function partitionOf({ cluster, table, partitions }: Plan, row: Row) {
  const find = () =>
    partitions.find((other) => holds(table, other, row)) ?? partitions.find(({ list }) => list?.length === 0);
  const found = find();
  if (found || !table.partitioning?.isAuto) return found;
  addAutoPartition(cluster, table, row);
  return find();
}

export function scan(planned: Plan, body: Buffer) {
  const { cluster, table, names } = planned;
  const positions = table.columns.map(({ name }) =>
    names.findIndex((other) => other.toLowerCase() === name.toLowerCase()),
  );
  const accepted: [Partition, Row][] = [];
  const errors: string[] = [];
  /** The rows of immutable partitions, which are dropped without a word. */
  let unselected = 0;
  const all = [...records(planned, body)];
  for (const [line, fields] of all) {
    const row = typeof fields === 'string' ? fields : toRow(planned, positions, fields);
    if (typeof row === 'string') {
      errors.push(logEntry(cluster.profile, row, line));
      continue;
    }
    const partition = partitionOf(planned, row);
    if (!partition) errors.push(noPartitionEntry(cluster.profile, table, row, all.length));
    else if (partition.layout.isMutable) accepted.push([partition, row]);
    else unselected++;
  }
  return { accepted, errors, unselected };
}
