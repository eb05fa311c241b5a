/** The statements that the leader's MySQL port understands. Anything else is a syntax error. */
import { type Cluster, type Partition, Refusal, type Row, type Table, visibleRows } from './cluster.js';
import {
  addPartition,
  bare,
  columnOf,
  commaList,
  constant,
  createStatement,
  defineTable,
  NAME,
  STRING,
  unquote,
} from './definitions.js';
import { compare, parts } from './values.js';

export interface Result {
  columns: string[];
  rows: Row[];
}

const result = (columns: string, rows: unknown[][]): Result => ({
  columns: columns.split(' '),
  rows: rows.map((row) => row.map((value) => (value === null ? null : String(value)))),
});

function showPartitions(table: Table, partitions: Partition[]) {
  const keys = table.partitioning?.columns ?? [];
  const types = keys.map(({ type }) =>
    parts(type)
      .kind.toUpperCase()
      .replace(/^DATE(TIME)?$/, '$&V2'),
  );
  const key = (values: string[]) => `types: [${types.join(', ')}]; keys: [${values.join(', ')}]; `;
  const text = ({ range, list }: Partition) =>
    range ? `[${key([range.from])}..${key([range.to ?? 'MAXVALUE'])})` : list ? `[${list.map(key).join(', ')}]` : '';
  const by = keys.map(({ name }) => name).join(', ');
  return result(
    'PartitionId PartitionName VisibleVersion VisibleVersionTime State PartitionKey Range DistributionKey Buckets',
    partitions.map((p) => [p.id, p.name, p.version, '2026-01-01 00:00:00', 'NORMAL', by, text(p), table.keys[0], 1]),
  );
}

function named(partitions: Partition[], name: string, kind: string) {
  const partition = partitions.find((other) => other.name === bare(name));
  if (!partition) throw new Refusal(`${kind}[${bare(name)}] does not exist`);
  return partition;
}

function filter(table: Table, where: string | undefined) {
  const term = new RegExp(`${NAME} (=|>=|<) (${STRING}|-?\\d+)(?: AND |$)`, 'gy');
  if (where?.replace(term, '')) throw new Refusal(`Syntax error near: ${where}`);
  const tests = [...(where ?? '').matchAll(term)].map(([, name, operator, text]) => {
    const column = columnOf(table, name);
    const wanted = constant(text, column);
    return (row: Row) => {
      const value = row[table.columns.indexOf(column)];
      if (value === null) return false;
      const order = compare(value, wanted, column.type);
      return operator === '=' ? order === 0 : operator === '<' ? order < 0 : order >= 0;
    };
  });
  return (row: Row) => tests.every((test) => test(row));
}

function select(table: Table, list: string, partitions: Partition[], where: string | undefined): Result {
  const rows = visibleRows(table, partitions).filter(filter(table, where));
  const count = /^COUNT\(\*\)(?: AS (\w+))?$/i.exec(list);
  if (count) return result(count[1] ?? 'count(*)', [[partitions.reduce((n, p) => n + p.discarded, rows.length)]]);
  const columns = list === '*' ? table.columns : commaList(list).items.map((name) => columnOf(table, name));
  return {
    columns: columns.map(({ name }) => name),
    rows: rows.map((row) => columns.map((column) => row[table.columns.indexOf(column)])),
  };
}

function alter(cluster: Cluster, table: Table, clause: string) {
  const match = (pattern: string) => new RegExp(`^${pattern}$`, 'is').exec(clause);
  const add = match('ADD (TEMPORARY )?(PARTITION .*)');
  if (add) {
    if (table.isDynamic && !add[1])
      throw new Refusal('Cannot add/drop partition on a Dynamic Partition Table, disable it first.');
    return addPartition(cluster, table, add[2], add[1] ? table.temporary : table.partitions);
  }
  const rollup = match(`ADD ROLLUP ${NAME} ?\\(.*\\)`);
  if (rollup) return void table.rollups.push(bare(rollup[1]));
  const drop = match(`DROP TEMPORARY PARTITION (IF EXISTS )?${NAME}`);
  if (drop) {
    if (!drop[1]) named(table.temporary, drop[2], 'Temp partition');
    table.temporary = table.temporary.filter(({ name }) => name !== bare(drop[2]));
    return;
  }
  const replace = match(
    `REPLACE PARTITION \\(${NAME}\\) WITH TEMPORARY PARTITION \\(${NAME}\\)( PROPERTIES ?\\(.*\\))?`,
  );
  if (replace) {
    const old = named(table.partitions, replace[1], 'Partition');
    const fresh = named(table.temporary, replace[2], 'Temp partition');
    if (JSON.stringify([old.range, old.list]) !== JSON.stringify([fresh.range, fresh.list]))
      throw new Refusal('2 range lists are not stable matched');
    table.temporary.splice(table.temporary.indexOf(fresh), 1);
    table.partitions[table.partitions.indexOf(old)] = Object.assign(fresh, { name: old.name });
    return;
  }
  const swap = match(`REPLACE WITH TABLE ${NAME}( PROPERTIES ?\\(["']swap["'] ?= ?["']false["']\\))?`);
  if (!swap) throw new Refusal(`Syntax error near: ${clause}`);
  const other = cluster.table(bare(swap[1]));
  [table.name, other.name] = [other.name, table.name];
  cluster.tables.set(other.name, other).set(table.name, table);
  if (swap[2]) cluster.tables.delete(table.name);
}

export function execute(cluster: Cluster, statement: string): Result | undefined {
  const sql = statement.replace(/^\s*(\/\*.*?\*\/)?\s*|\s*;?\s*$/gs, '');
  const TABLE = `(?:\`?${cluster.settings.database}\`?\\.)?${NAME}`;
  const table = (name: string) => cluster.table(bare(name));
  const create = (name: string, make: (name: string) => Table) => {
    if (cluster.tables.has(bare(name))) throw new Refusal(`Table '${bare(name)}' already exists`);
    if (!/^[a-zA-Z][\w-]{0,63}$/.test(bare(name))) throw new Refusal(`Incorrect table name '${bare(name)}'`);
    cluster.tables.set(bare(name), make(bare(name)));
  };
  const asAdmin = (shown: Result) => {
    if (cluster.isAdmin) return shown;
    throw new Refusal('Access denied; you need (at least one of) the ADMIN/OPERATOR privilege(s) for this operation');
  };
  const handlers: Record<string, (...groups: string[]) => unknown> = {
    'SET .*': () => {},
    'SHOW (?:VARIABLES|WARNINGS|COLLATION).*': () => result('Variable_name Value', []),
    'SELECT\\s+(@@.*?)(?: limit 1)?': (list) => {
      const names = commaList(list).items.map((item) => item.split(' ').at(-1) ?? '');
      return { columns: names, rows: [names.map(variable)] };
    },
    'SHOW BACKENDS': () =>
      asAdmin(
        result(
          'BackendId Host HeartbeatPort BePort HttpPort BrpcPort Alive SystemDecommissioned',
          cluster.backends.map(({ port, alive }, id) => [id, '127.0.0.1', 9050, 9060, port, 8060, alive, false]),
        ),
      ),
    [`SHOW TABLES(?: LIKE (${STRING}))?`]: (like = '%') => {
      const pattern = new RegExp(`^${unquote(like).replaceAll('_', '.').replaceAll('%', '.*')}$`);
      const names = [...cluster.tables.keys()].filter((name) => pattern.test(name));
      return result(
        `Tables_in_${cluster.settings.database}`,
        names.map((name) => [name]),
      );
    },
    [`SHOW (TEMPORARY )?PARTITIONS FROM ${TABLE}`]: (temporary, name) =>
      showPartitions(table(name), temporary ? table(name).temporary : table(name).partitions),
    [`SHOW CREATE TABLE ${TABLE}`]: (name) => ({
      columns: ['Table', 'Create Table'],
      rows: [[bare(name), createStatement(table(name))]],
    }),
    [`DESC ${TABLE} ALL`]: (name) => {
      const { columns, rollups } = table(name);
      const fields = (index: string) => columns.map((column, at) => [at === 0 ? index : '', column.name]);
      return result('IndexName Field', [bare(name), ...rollups].flatMap(fields));
    },
    [`DESC(?:RIBE)? ${TABLE}`]: (name) => {
      const { columns, keys } = table(name);
      return result(
        'Field Type Null Key Default Extra',
        columns.map((c) => [c.name, c.type, c.nullable ? 'Yes' : 'No', keys.includes(c.name), c.default, '']),
      );
    },
    [`CREATE TABLE ${TABLE} LIKE ${TABLE}( WITH ROLLUP)?`]: (name, model, withRollups) =>
      create(name, (fresh) => ({
        ...table(model),
        name: fresh,
        rollups: withRollups ? [...table(model).rollups] : [],
        partitions: table(model).partitions.map((p) => cluster.newPartition(p.range || p.list ? p.name : fresh, p)),
        temporary: [],
      })),
    [`CREATE TABLE ${TABLE}\\s*\\((.*)`]: (name, body) => create(name, (fresh) => defineTable(cluster, fresh, body)),
    [`DROP TABLE (IF EXISTS )?${TABLE}(?: FORCE)?`]: (ifExists, name) =>
      void cluster.tables.delete(ifExists ? bare(name) : table(name).name),
    [`TRUNCATE TABLE ${TABLE}`]: (name) => {
      table(name).partitions = table(name).partitions.map((old) => cluster.newPartition(old.name, old));
      table(name).temporary = [];
    },
    [`DELETE FROM ${TABLE} WHERE (.*)`]: (name, where) => {
      const isDeleted = filter(table(name), where);
      for (const partition of table(name).partitions) {
        partition.rows = partition.rows.filter((row) => !isDeleted(row));
        partition.version++;
      }
    },
    [`ALTER TABLE ${TABLE} (.*)`]: (name, clause) => alter(cluster, table(name), clause),
    [`SELECT (.*?) FROM ${TABLE}(?: (TEMPORARY )?PARTITION ?\\(${NAME}\\))?(?: WHERE (.*))?`]: (
      list,
      name,
      temporary,
      partition,
      where,
    ) => {
      const from = table(name);
      const among = temporary ? from.temporary : from.partitions;
      return select(from, list, partition ? [named(among, partition, 'Partition')] : among, where);
    },
  };
  for (const [pattern, handle] of Object.entries(handlers)) {
    const match = new RegExp(`^${pattern}$`, 'is').exec(sql);
    if (match) return handle(...match.slice(1)) as Result | undefined;
  }
  throw new Refusal(`Syntax error near: ${sql.slice(0, 60)}`);
}

/** Enough for JDBC and the mariadb client to start. */
function variable(name: string) {
  if (/character_set/.test(name)) return 'utf8';
  if (/time_zone/.test(name)) return 'UTC';
  if (/isolation/.test(name)) return 'REPEATABLE-READ';
  if (/max_allowed_packet|net_buffer|timeout/.test(name)) return '1048576';
  return /increment|autocommit/.test(name) ? '1' : /version_comment/.test(name) ? 'Doris double' : '0';
}
