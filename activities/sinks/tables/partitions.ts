/** Adds the partition that a load names, where the table's definition leaves no doubt about its bounds. */
import { codeOf, PermanentError } from '../../../workflows/definition/errors.js';
import { firstValue } from '../../databases/database.js';
import type { MysqlDatabase } from '../../databases/mysql.js';
import { qualified, type TableName, unquote } from '../../databases/names.js';
import { digest } from '../../digest.js';
import { oidOf } from './postgres-catalog.js';
import { lockInTransaction } from './postgres-locks.js';
import type { PostgresSession } from './postgres-session.js';
import type { PartitionValue } from './table.js';

const MAX_NAME_BYTES = 63;
/** Adding a partition waits for the table's readers, and new readers wait behind it. */
const LOCK_WAIT_SECONDS = 30;
/** From this version on, attaching a partition waits for neither the readers nor the writers of the others. */
const FIRST_WITH_LIGHT_ATTACH = 120_000;
const ALREADY_LISTED: readonly unknown[] = ['ER_MULTIPLE_DEF_CONST_IN_LIST_PART_ERROR', 'ER_SAME_NAME_PARTITION'];

/** A value that a name cannot spell, or that makes it too long, is told from others by a digest. */
function partitionName(prefix: string, value: string): string {
  const name = prefix + value.replace(/^(\d{4})-(\d\d)-(\d\d)$/, '$1$2$3');
  if (/^[0-9a-z_]+$/.test(name.slice(prefix.length)) && Buffer.byteLength(name) <= MAX_NAME_BYTES) return name;
  return [...prefix].slice(0, 10).join('') + digest(prefix + value).slice(0, 16);
}

/**
 * Replication filters judge DDL by the session's database, and rows by their table's. From another database, a replica
 * could get the rows without the table or partition that they belong in, and stop.
 */
export async function inDatabaseOf(
  database: MysqlDatabase,
  { schema }: TableName,
  ddl: () => Promise<unknown>,
): Promise<void> {
  const current = await firstValue(database, 'SELECT DATABASE()');
  if (schema === undefined || current === undefined || schema === current) return void (await ddl());
  await database.execute(`USE ${database.identifier(schema)}`);
  await ddl();
  await database.execute(`USE ${database.identifier(current)}`);
}

/** The value that needs a partition of its own, if there is one. */
export async function unlistedMysqlValue(
  database: MysqlDatabase,
  table: TableName,
  values: readonly PartitionValue[],
): Promise<PartitionValue | undefined> {
  const lists = await database.rows(`SELECT partition_expression AS expression, partition_description AS members
    FROM information_schema.partitions WHERE partition_method LIKE 'LIST%'
      AND table_schema = ${database.literal(table.schema ?? '')} AND table_name = ${database.literal(table.name)}`);
  const value = values.find(({ column }) => column === unquote(lists[0]?.expression ?? ''));
  const members = lists.flatMap((list) => list.members?.match(/'(?:[^']|'')*'|[^,]+/g) ?? []);
  if (!value || members.includes(value.sql)) return undefined;
  // The catalog does not show MariaDB's default partition. Its rows would be lost to queries if their value were listed.
  const [created] = await database.rows(`SHOW CREATE TABLE ${qualified(table, database)}`);
  return /^ *\(?PARTITION .+ DEFAULT\b/m.test(created?.['Create Table'] ?? '') ? undefined : value;
}

export async function addMysqlPartition(
  database: MysqlDatabase,
  table: TableName,
  values: readonly PartitionValue[],
): Promise<void> {
  const value = await unlistedMysqlValue(database, table, values);
  if (!value) return;
  const name = database.identifier(partitionName('p', value.text));
  await database.execute(`SET @loadline_wait = @@lock_wait_timeout, lock_wait_timeout = ${LOCK_WAIT_SECONDS}`);
  await inDatabaseOf(database, table, () =>
    database.connection
      .query(`ALTER TABLE ${qualified(table, database)} ADD PARTITION (PARTITION ${name} VALUES IN (${value.sql}))`)
      // The server may list the value in another spelling.
      .catch((error: unknown) => ALREADY_LISTED.includes(codeOf(error)) || database.fail(error)),
  );
  await database.execute('SET lock_wait_timeout = @loadline_wait');
}

/** The day, month or year around a time, if that is what each of the table's ranges is. */
async function calendarRange(
  database: PostgresSession,
  partitions: string,
  { sql }: PartitionValue,
): Promise<{ readonly bounds: string; readonly label: string } | undefined> {
  const [range] = await database.rows(`WITH ranges AS (
      SELECT bound[1]::timestamp AS low, bound[2]::timestamp AS high FROM (${partitions}) AS partitions,
        regexp_match(pg_get_expr(relpartbound, oid), $$FROM \\('([^']+)'\\) TO \\('([^']+)'\\)$$) AS bound)
    SELECT to_char(start, 'YYYY-MM-DD') AS low, to_char(start + step, 'YYYY-MM-DD') AS high, to_char(start, label) AS label
    FROM (VALUES ('day', interval '1 day', 'YYYYMMDD'), ('month', '1 month', 'YYYYMM'), ('year', '1 year', 'YYYY'))
      AS units (unit, step, label), date_trunc(unit, ${sql}::timestamp) AS start
    WHERE (SELECT bool_and(low = date_trunc(unit, low) AND high = low + step) FROM ranges)`);
  return range && { bounds: `FROM ('${range.low}') TO ('${range.high}')`, label: String(range.label) };
}

async function missingPostgresPartition(
  database: PostgresSession,
  table: TableName,
  values: readonly PartitionValue[],
): Promise<{ readonly name: TableName; readonly bounds: string } | undefined> {
  const parent = qualified(table, database);
  const oid = `${database.literal(parent)}::regclass`;
  const partitions = `SELECT c.oid, relkind, relpartbound FROM pg_inherits JOIN pg_class c ON c.oid = inhrelid WHERE inhparent = ${oid}`;
  const [key] =
    await database.rows(`SELECT attname, partstrat, atttypid IN ('date'::regtype, 'timestamp'::regtype) AS dated
    FROM pg_partitioned_table JOIN pg_attribute ON attrelid = partrelid AND attnum = partattrs[0]
    WHERE partrelid = ${oid} AND partnatts = 1 AND NOT EXISTS (${partitions} AND relkind <> 'r')`);
  const value = values.find(({ column }) => column === key?.attname);
  if (!key || !value) return undefined;
  const rows = `SELECT FROM ${parent} WHERE ${database.identifier(value.column)} = ${value.sql}`;
  // The planner scans whichever partition would take the value, the default one included.
  if ((await firstValue(database, `EXPLAIN (FORMAT json) ${rows}`))?.includes('"Relation Name"')) return undefined;
  const partition =
    key.partstrat === 'l'
      ? { bounds: `IN (${database.literal(value.text)})`, label: value.text }
      : key.partstrat === 'r' && key.dated === 't' && (await calendarRange(database, partitions, value));
  if (!partition) return undefined;
  return { name: { ...table, name: partitionName(`${table.name}_`, partition.label) }, bounds: partition.bounds };
}

export async function missingPostgresPartitionGrants(
  database: PostgresSession,
  table: TableName,
  values: readonly PartitionValue[],
  user: string,
): Promise<string[]> {
  const [rights] = await database.rows(`SELECT pg_has_role(relowner, 'USAGE') AS owns,
    has_schema_privilege(relnamespace, 'CREATE') AS creates FROM pg_class WHERE oid = ${oidOf(table, database)}`);
  if (rights?.owns === 't' && rights.creates === 't') return [];
  const missing = await missingPostgresPartition(database, table, values);
  if (!missing) return [];
  if (rights?.owns === 't') return [`CREATE ON SCHEMA ${database.identifier(table.schema ?? '')}`];
  throw new PermanentError(
    `The load needs a new partition, which ${user} may not add to a table that it does not own. Have this run, by hand or in an earlier sql step: CREATE TABLE ${qualified(missing.name, database)} PARTITION OF ${qualified(table, database)} FOR VALUES ${missing.bounds}`,
  );
}

export function addPostgresPartition(
  database: PostgresSession,
  table: TableName,
  values: readonly PartitionValue[],
): Promise<void> {
  const parent = qualified(table, database);
  return database.transaction(async () => {
    // Two days may need the same month's partition.
    await lockInTransaction(database, ['loadline partitions', parent]);
    const missing = await missingPostgresPartition(database, table, values);
    if (!missing) return;
    const [partition, bounds] = [qualified(missing.name, database), `FOR VALUES ${missing.bounds}`];
    const [{ version, space } = {}] = await database.rows(`SELECT current_setting('server_version_num') AS version,
      (SELECT spcname FROM pg_tablespace s WHERE s.oid = reltablespace) AS space FROM pg_class WHERE oid = ${oidOf(table, database)}`);
    // Attaching gives the partition the table's indexes, foreign keys and triggers.
    const create =
      Number(version) < FIRST_WITH_LIGHT_ATTACH
        ? `CREATE TABLE ${partition} PARTITION OF ${parent} ${bounds}`
        : `CREATE TABLE ${partition} (LIKE ${parent} INCLUDING ALL EXCLUDING INDEXES EXCLUDING IDENTITY EXCLUDING STATISTICS)
            ${space ? `TABLESPACE ${database.identifier(space)}` : ''};
          ALTER TABLE ${parent} ATTACH PARTITION ${partition} ${bounds}`;
    await database.createTable(missing.name, `SET LOCAL lock_timeout = '${LOCK_WAIT_SECONDS}s'; ${create}`);
  });
}
