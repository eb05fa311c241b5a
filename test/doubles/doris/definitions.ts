/** CREATE TABLE and the partition clauses of ALTER TABLE. */
import { type Cluster, type Partition, Refusal, type Table } from './cluster.js';
import { compare, type DorisColumn, parts, store } from './values.js';

export const NAME = '(`(?:[^`]|``)+`|\\w+)';
export const STRING = `"(?:[^"\\\\]|\\\\.)*"|'(?:[^'\\\\]|\\\\.)*'`;

export const bare = (name: string) => (name.startsWith('`') ? name.slice(1, -1).replaceAll('``', '`') : name);
export const unquote = (text: string) => (/^["']/.test(text) ? text.slice(1, -1).replace(/\\(.)/gs, '$1') : text);

/** Splits at the commas outside quotes and brackets, and stops at a bracket that closes without having opened. */
export function commaList(text: string) {
  const items = [''];
  let [depth, length] = [0, 0];
  for (const [token] of text.matchAll(new RegExp(`${STRING}|${NAME}|.`, 'gs'))) {
    length += token.length;
    if (token === '(' || token === '[') depth++;
    if (token === ')' && --depth < 0) break;
    if (token === ',' && depth === 0) items.push('');
    else items[items.length - 1] += token;
  }
  return { items: items.map((item) => item.trim()).filter(Boolean), rest: text.slice(length) };
}

export function columnOf(table: Pick<Table, 'columns'>, name: string) {
  const column = table.columns.find((other) => other.name.toLowerCase() === bare(name).toLowerCase());
  if (!column) throw new Refusal(`Unknown column '${bare(name)}' in 'table list'`);
  return column;
}

export function constant(text: string, { type }: DorisColumn) {
  const value = store(unquote(text), type);
  if (value === undefined) throw new Refusal(`literal [${text}] is invalid for ${type}`);
  return value;
}

function bounds(table: Table, values: string, others: Partition[]): Pick<Partition, 'range' | 'list'> {
  const { kind, columns } = table.partitioning ?? {};
  if (!columns) throw new Refusal('Only support adding partition to range and list partitioned table');
  const [key] = columns;
  const listed = /^IN\s*\((.*)$/is.exec(values)?.[1];
  if (kind === 'LIST' && listed) {
    const list = commaList(listed).items.map((tuple) =>
      commaList(tuple.replace(/^\(/, '')).items.map((value, index) => constant(value, columns[index])),
    );
    const taken = others.flatMap((other) => other.list ?? []).map(String);
    if (list.some((tuple) => taken.includes(String(tuple))))
      throw new Refusal('The partition key is conflict with current partitionKeys');
    return { list };
  }
  const [, low, high] =
    new RegExp(`^(?:\\[\\((${STRING})\\),|LESS THAN)\\s*\\((${STRING}|MAXVALUE)\\)\\)?$`, 'i').exec(values) ?? [];
  if (kind !== 'RANGE' || !high) throw new Refusal(`Syntax error near: VALUES ${values}`);
  const least = parts(key.type).kind.startsWith('date') ? '0000-01-01' : '-2147483648';
  const from = constant(low ?? others.at(-1)?.range?.to ?? least, key);
  const to = high === 'MAXVALUE' ? undefined : constant(high, key);
  const isBelow = (a: string, b: string | undefined) => b === undefined || compare(a, b, key.type) < 0;
  if (others.some(({ range }) => range && isBelow(from, range.to) && isBelow(range.from, to)))
    throw new Refusal(`Range [${from}, ${to}) is intersected with range of another partition`);
  return { range: { from, to } };
}

/** `clause` is `PARTITION [IF NOT EXISTS] name VALUES …`. */
export function addPartition(cluster: Cluster, table: Table, clause: string, into: Partition[]) {
  const [, ifAbsent, quoted = '', values = ''] =
    new RegExp(`^PARTITION (IF NOT EXISTS )?${NAME} VALUES\\s*(.*)$`, 'is').exec(clause) ?? [];
  const name = bare(quoted);
  if (!/^[a-zA-Z][\w-]{0,63}$/.test(name)) throw new Refusal(`Wrong partition name '${name}'`);
  if ([...table.partitions, ...table.temporary].some((other) => other.name === name)) {
    if (ifAbsent) return;
    throw new Refusal(`Duplicate partition name ${name}`);
  }
  into.push(cluster.newPartition(name, bounds(table, values, into)));
}

function column(definition: string): DorisColumn {
  const [, name, type, rest] = new RegExp(`^${NAME}\\s+(\\w+(?:\\([\\d, ]+\\))?)(.*)$`, 's').exec(definition) ?? [];
  if (!name) throw new Refusal(`Syntax error near: ${definition}`);
  const fallback = new RegExp(`DEFAULT (${STRING})`, 'i').exec(rest)?.[1];
  return {
    name: bare(name),
    type: type.toLowerCase().replace(/, ?/, ', ').replace('string', 'text'),
    nullable: !/NOT NULL/i.test(rest),
    default: fallback === undefined ? null : unquote(fallback),
  };
}

/** `body` is what follows the bracket that opens the columns. */
export function defineTable(cluster: Cluster, name: string, body: string): Table {
  const { items, rest } = commaList(body);
  const columns = items.map(column);
  const [, model = 'DUPLICATE', keys = columns[0].name] = /(DUPLICATE|UNIQUE) KEY\s*\((.*?)\)/.exec(rest) ?? [];
  const table: Table = {
    name,
    columns,
    model: model as Table['model'],
    keys: keys.split(/,\s*/).map(bare),
    isDynamic: /"dynamic_partition.enable"\s*=\s*"true"/.test(rest),
    rollups: [],
    partitions: [],
    temporary: [],
  };
  const [, kind, by, clauses] = /PARTITION BY (RANGE|LIST)\s*\((.*?)\)\s*\((.*)$/s.exec(rest) ?? [];
  if (!kind) return { ...table, partitions: [cluster.newPartition(name)] };
  table.partitioning = {
    kind: kind as 'RANGE' | 'LIST',
    columns: commaList(by).items.map((key) => columnOf(table, key)),
  };
  for (const clause of commaList(clauses).items) addPartition(cluster, table, clause, table.partitions);
  return table;
}

export function createStatement({ name, columns, model, keys, partitioning }: Table) {
  const quoted = (names: string[]) => names.map((key) => `\`${key}\``).join(', ');
  const lines = columns.map(({ name, type, nullable }) => `  \`${name}\` ${type} ${nullable ? '' : 'NOT '}NULL`);
  return [
    `CREATE TABLE \`${name}\` (\n${lines.join(',\n')}\n) ENGINE=OLAP`,
    `${model} KEY(${quoted(keys)})`,
    ...(partitioning
      ? [`PARTITION BY ${partitioning.kind}(${quoted(partitioning.columns.map((key) => key.name))})\n()`]
      : []),
    `DISTRIBUTED BY HASH(${quoted(keys)}) BUCKETS 1;`,
  ].join('\n');
}
