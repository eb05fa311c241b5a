import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import type { QueryOptions, ResultSetHeader } from 'mysql2/promise';
import type { TargetOptions } from '../../../workflows/definition/connectors/index.js';
import { codeOf, PermanentError } from '../../../workflows/definition/errors.js';
import { counted } from '../../../workflows/definition/units.js';
import type { Context } from '../../context.js';
import { firstValue } from '../../databases/database.js';
import { type MysqlDatabase, mysqlTableStatus, openMysqlDatabase, withoutMysqlValues } from '../../databases/mysql.js';
import { parseTableName, qualified } from '../../databases/names.js';
import type { Delivery, Sink } from '../sink.js';
import { mysqlStoredType, type ShownColumn, shownColumn } from './mysql-columns.js';
import { csvFormat, loadStatement, PACKET_BYTES, tupleFormat } from './mysql-wire.js';
import { addMysqlPartition } from './partitions.js';
import type { WrittenColumn } from './table.js';
import { type Catalog, columnList, groupKeys, ROW_NUMBER, transactionalSink, type Writer } from './transactional.js';

type Options = TargetOptions<'mysql'>;

/** How long the server keeps the transaction of a worker that has vanished. */
const SILENCE_SECONDS = 300;
/** This note is about the binary log's format, and not about the rows. */
const UNSAFE_FOR_REPLICATION = '1592';

async function catalog(database: MysqlDatabase, options: Options): Promise<Catalog> {
  const parsed = parseTableName(options.table);
  const name = { schema: parsed.schema ?? options.database, name: parsed.name };
  const table = qualified(name, database);
  const shown = (await database.rows(`SHOW FULL COLUMNS FROM ${table}`)) as unknown as ShownColumn[];
  const status = await mysqlTableStatus(database, name);
  const engine = (await database.rows('SHOW ENGINES')).find(({ Engine }) => Engine === status?.engine);
  if (engine?.Transactions !== 'YES') {
    throw new PermanentError(
      status?.engine
        ? `${options.table} uses the ${status.engine} engine, which cannot roll a failed load back. Convert it: ALTER TABLE ${table} ENGINE = InnoDB`
        : `${options.table} is a view. Load into its table.`,
    );
  }
  const indexes = await database.rows(`SHOW INDEX FROM ${table} WHERE Non_unique = 0`);
  return {
    name,
    stored: shown.map(shownColumn),
    keys: groupKeys(indexes, 'Key_name', 'Column_name'),
    isPartitioned: /partitioned/i.test(status?.options ?? ''),
    takesBulkLoad: (await firstValue(database, 'SELECT @@local_infile')) === '1',
  };
}

/** LOAD DATA LOCAL turns every error into a warning and goes on, so a warning has to fail the load. */
async function write(database: MysqlDatabase, statement: QueryOptions): Promise<number> {
  const [result] = await database.connection.query<ResultSetHeader>(statement).catch(database.fail);
  if (result.warningStatus === 0) return result.affectedRows;
  const warnings = await database.rows('SHOW WARNINGS');
  const first = warnings.find(({ Code }) => Code !== UNSAFE_FOR_REPLICATION);
  if (!first && warnings.length === result.warningStatus) return result.affectedRows;
  const remedy = first?.Code === '1062' ? 'Remove the duplicates, or set mode: upsert' : 'Mend the rows or the table';
  throw new PermanentError(
    `The server would skip or alter rows (${counted(result.warningStatus, 'warning')}): ${withoutMysqlValues(first?.Message ?? 'it lists none')}. ${remedy}.`,
  );
}

/**
 * The load has its own modes, and the session's zone as a fixed offset: no hour is then ambiguous, and a default of
 * NOW() is what it would have been. Users' SQL, before and after, meets the session as they know it.
 */
async function strictly<Result>(database: MysqlDatabase, work: () => Promise<Result>): Promise<Result> {
  await database.execute(`SET @loadline_mode = @@sql_mode, @loadline_zone = @@time_zone,
    sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO', sql_notes = 1,
    time_zone = CONCAT(IF(NOW() < UTC_TIMESTAMP(), '', '+'), TIME_FORMAT(TIMEDIFF(NOW(), UTC_TIMESTAMP()), '%H:%i'))`);
  const result = await work();
  await database.execute('SET sql_mode = @loadline_mode, time_zone = @loadline_zone');
  return result;
}

function openWriter(database: MysqlDatabase, options: Options, context: Context): Writer {
  async function* packets(delivery: Delivery<Catalog>): AsyncGenerator<Buffer> {
    for (const batch of delivery.batches) {
      for await (const bytes of delivery.read(batch)) {
        for (let at = 0; at < bytes.length; at += PACKET_BYTES) yield bytes.subarray(at, at + PACKET_BYTES);
      }
      context.advance(batch.rows);
    }
  }

  function bulkLoad(table: string, columns: readonly WrittenColumn[], delivery: Delivery<Catalog>): Promise<number> {
    const rows = Readable.from(packets(delivery), { highWaterMark: 4 });
    context.defer(() => rows.destroy());
    // Whatever file the server asks for, it gets the load's rows.
    return write(database, { sql: loadStatement(table, columns), infileStreamFactory: () => rows });
  }

  async function insert(
    table: string,
    columns: readonly WrittenColumn[],
    delivery: Delivery<Catalog>,
  ): Promise<number> {
    const limit = Number(await firstValue(database, 'SELECT @@max_allowed_packet'));
    let rows = 0;
    for (const batch of delivery.batches) {
      const tuples = (await buffer(delivery.read(batch))).toString('utf8', 1);
      const sql = `INSERT INTO ${table} (${columnList(columns, database)}) VALUES ${tuples}`;
      if (Buffer.byteLength(sql) >= limit) {
        throw new PermanentError('A row is larger than max_allowed_packet. Raise that, or turn local_infile on.');
      }
      rows += await write(database, { sql });
      context.advance(batch.rows);
    }
    return rows;
  }

  return {
    ...database,
    catalog: () => catalog(database, options),
    exists: async (table) => (await mysqlTableStatus(database, table)) !== undefined,
    addPartition: (table, values) => addMysqlPartition(database, table, values),
    tryLock: async (name) => (await firstValue(database, `SELECT GET_LOCK('${name}', 0)`)) === '1',
    holder: (name) => firstValue(database, `SELECT IS_USED_LOCK('${name}')`),
    async end(session) {
      await database.connection
        .query(`KILL ${session}`)
        .catch((error: unknown) => codeOf(error) === 'ER_NO_SUCH_THREAD' || database.fail(error));
    },
    unlock: (name) => database.execute(`SELECT RELEASE_LOCK('${name}')`),
    insertOnce: (sql) =>
      database.connection.query(sql).then(
        () => true,
        (error: unknown) => codeOf(error) !== 'ER_DUP_ENTRY' && database.fail(error),
      ),
    stage: (staging, table, columns) =>
      strictly(database, () =>
        database.execute(`CREATE TEMPORARY TABLE ${staging} (${ROW_NUMBER} bigint AUTO_INCREMENT PRIMARY KEY)
          ENGINE = InnoDB SELECT ${columnList(columns, database)} FROM ${table} LIMIT 0`),
      ),
    load: (table, columns, delivery) =>
      strictly(database, () => (delivery.table.takesBulkLoad ? bulkLoad : insert)(table, columns, delivery)),
    async merge(staging, table, columns) {
      const names = columns.map(({ name }) => database.identifier(name));
      const sql = `INSERT INTO ${table} (${names.join(', ')}) SELECT ${names.join(', ')} FROM ${staging} ORDER BY ${ROW_NUMBER}
        ON DUPLICATE KEY UPDATE ${names.map((name) => `${table}.${name} = ${staging}.${name}`).join(', ')}`;
      await strictly(database, () => write(database, { sql }));
    },
  };
}

export function openMysql(options: Options, context: Context): Sink {
  return transactionalSink(options, context, {
    types: mysqlStoredType,
    markerOptions: ' ENGINE = InnoDB',
    wireFormat: (columns, { takesBulkLoad }) => (takesBulkLoad ? csvFormat : tupleFormat)(columns),
    async connect() {
      const database = await openMysqlDatabase(options, context);
      await database.execute(
        `SET NAMES utf8mb4, autocommit = 1, wait_timeout = ${SILENCE_SECONDS}, net_read_timeout = ${SILENCE_SECONDS}`,
      );
      return openWriter(database, options, context);
    },
  });
}
