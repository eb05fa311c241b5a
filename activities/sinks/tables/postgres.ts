import { from as copyFrom } from 'pg-copy-streams';
import type { TargetOptions } from '../../../workflows/definition/connectors/index.js';
import { codeOf, PermanentError } from '../../../workflows/definition/errors.js';
import type { Context } from '../../context.js';
import { firstValue, KEEP_ALIVE_MS } from '../../databases/database.js';
import { parseTableName } from '../../databases/names.js';
import { findPostgresTable, openPostgresDatabase, type PostgresDatabase } from '../../databases/postgres.js';
import { digest } from '../../digest.js';
import { copyToFile } from '../../rows/encoding.js';
import { identifier } from '../../rows/sql.js';
import type { Shape, Sink } from '../sink.js';
import { addPostgresPartition } from './partitions.js';
import { postgresStoredType } from './postgres-columns.js';
import type { WrittenColumn } from './table.js';
import { type Catalog, columnList, groupKeys, ROW_NUMBER, transactionalSink, type Writer } from './transactional.js';

type Options = TargetOptions<'postgres'>;

const UNIQUE_VIOLATION = '23505';

/** These make the server end the transaction of a worker that has vanished, even if no retry comes. */
const SESSION = {
  client_encoding: 'UTF8',
  idle_in_transaction_session_timeout: '5min',
  tcp_keepalives_idle: String(KEEP_ALIVE_MS / 1000),
  tcp_keepalives_interval: '10',
};

async function catalog(database: PostgresDatabase, options: Options): Promise<Catalog> {
  const table = await findPostgresTable(database, parseTableName(options.table));
  if (!table) {
    throw new PermanentError(`${options.database} has no table ${options.table}. Create it, or check its letter case.`);
  }
  if (table.kind !== 'r' && table.kind !== 'p') {
    throw new PermanentError(`${options.table} is a view or a foreign table. Load into a table that can roll back.`);
  }
  // A domain is followed down to its base type. The attribute is read as JSON since older servers lack some fields.
  const columns = await database.rows(`WITH RECURSIVE typed AS (
      SELECT attnum, atttypid AS type, atttypmod AS modifier, attnotnull AS required, atthasdef AS defaulted
      FROM pg_attribute WHERE attrelid = ${table.oid} AND attnum > 0 AND NOT attisdropped
      UNION ALL
      SELECT attnum, typbasetype, typtypmod, required OR typnotnull, defaulted OR typdefault IS NOT NULL
      FROM typed JOIN pg_type ON oid = type WHERE typtype = 'd')
    SELECT attname, format_type(type, modifier) AS declared, required, defaulted,
      row_to_json(a) ->> 'attidentity' AS identity, row_to_json(a) ->> 'attgenerated' AS generated
    FROM typed JOIN pg_type t ON t.oid = type JOIN pg_attribute a USING (attnum)
    WHERE typtype <> 'd' AND attrelid = ${table.oid} ORDER BY attnum`);
  const indexes =
    await database.rows(`SELECT indexrelid, attname FROM pg_index i JOIN pg_attribute ON attrelid = indrelid
      AND attnum = ANY (indkey[0 : coalesce((row_to_json(i) ->> 'indnkeyatts')::int, indnatts) - 1])
    WHERE indrelid = ${table.oid} AND indisunique AND indisvalid AND indimmediate AND indpred IS NULL AND indexprs IS NULL
    ORDER BY indisprimary DESC, indexrelid, attnum`);
  return {
    name: { schema: String(table.schema), name: String(table.name) },
    stored: columns.map((column) => ({
      name: String(column.attname),
      declared: String(column.declared),
      takesNull: column.required === 'f',
      hasDefault: column.defaulted === 't' || Boolean(column.identity),
      isGenerated: Boolean(column.generated),
    })),
    keys: groupKeys(indexes, 'indexrelid', 'attname'),
    isPartitioned: table.kind === 'p',
    takesBulkLoad: true,
  };
}

function sent({ name, type }: WrittenColumn): string {
  if (type.kind === 'binary') return `'\\x' || hex(${identifier(name)})`;
  if (type.kind === 'timestamptz') return `make_timestamp(epoch_us(${identifier(name)}))::VARCHAR || '+00'`;
  return identifier(name);
}

function csvFormat(columns: readonly WrittenColumn[]): Omit<Shape, 'columns'> {
  const fields = columns.map((column, index) => `${sent(column)} AS f${index}`).join(', ');
  // A line that is only `\.` ends a COPY, unless it is quoted.
  const options = `FORMAT csv, HEADER false, COMPRESSION none${columns.length === 1 ? ', FORCE_QUOTE *' : ''}`;
  return {
    encode: async (select, context) => [await copyToFile(`SELECT ${fields} FROM (${select})`, context, 'csv', options)],
  };
}

const lockKey = (name: string): string => `x'${digest(name).slice(0, 16)}'::bigint`;

function openWriter(database: PostgresDatabase, options: Options, context: Context): Writer {
  return {
    ...database,
    catalog: () => catalog(database, options),
    exists: async (table) => (await findPostgresTable(database, table)) !== undefined,
    addPartition: (table, values) => addPostgresPartition(database, table, values),
    tryLock: async (name) => (await firstValue(database, `SELECT pg_try_advisory_lock(${lockKey(name)})`)) === 't',
    holder: (name) =>
      firstValue(
        database,
        `SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND granted AND objsubid = 1
          AND (classid::bigint << 32) | objid::bigint = ${lockKey(name)}`,
      ),
    end: (session) => database.execute(`SELECT pg_terminate_backend(${session})`),
    unlock: (name) => database.execute(`SELECT pg_advisory_unlock(${lockKey(name)})`),
    insertOnce: (sql) =>
      database.client.query(sql).then(
        () => true,
        (error: unknown) => codeOf(error) !== UNIQUE_VIOLATION && database.fail(error),
      ),
    stage: (staging, table, columns) =>
      database.execute(`CREATE TEMP TABLE ${staging} AS SELECT ${columnList(columns, database)} FROM ${table} LIMIT 0;
        ALTER TABLE ${staging} ADD ${ROW_NUMBER} bigserial`),
    async load(table, columns, delivery) {
      const copy = database.client.query(copyFrom(`COPY ${table} (${columnList(columns, database)}) FROM STDIN CSV`));
      // One write at a time, and no pipeline: after an error the stream throws from any write that it still has queued.
      let failure: unknown;
      let wake = (): void => {};
      copy.on('error', (error) => {
        failure ??= error;
        wake();
      });
      const send = async (act: (done: () => void) => void): Promise<void> => {
        await new Promise<void>((done) => {
          wake = done;
          if (failure) done();
          else act(done);
        });
        if (failure) database.fail(failure);
      };
      for (const batch of delivery.batches) {
        for await (const bytes of delivery.read(batch)) await send((done) => copy.write(bytes, done));
        context.advance(batch.rows);
      }
      await send((done) => copy.end(done));
      return copy.rowCount;
    },
    async merge(staging, table, columns, key) {
      const [names, keyNames] = [columnList(columns, database), key.map(database.identifier).join(', ')];
      const updates = columns
        .filter(({ name }) => !key.includes(name))
        .map(({ name }) => `${database.identifier(name)} = excluded.${database.identifier(name)}`);
      await database.execute(`INSERT INTO ${table} (${names}) OVERRIDING SYSTEM VALUE
        SELECT DISTINCT ON (${keyNames}) ${names} FROM ${staging} ORDER BY ${keyNames}, ${ROW_NUMBER} DESC
        ON CONFLICT (${keyNames}) DO ${updates.length > 0 ? `UPDATE SET ${updates.join(', ')}` : 'NOTHING'}`);
    },
  };
}

export function openPostgres(options: Options, context: Context): Sink {
  return transactionalSink(options, context, {
    defaultSchema: 'public',
    types: postgresStoredType,
    markerOptions: '',
    wireFormat: csvFormat,
    async connect() {
      const database = await openPostgresDatabase(options, context);
      await database.configure(SESSION);
      return openWriter(database, options, context);
    },
  });
}
