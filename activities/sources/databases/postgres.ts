import { isInteger, isTemporal, STRING } from '../../../workflows/definition/column-types.js';
import type { Context } from '../../context.js';
import { firstValue } from '../../databases/database.js';
import { enclosed } from '../../databases/names.js';
import { findPostgresTable, openPostgresDatabase, type PostgresServer } from '../../databases/postgres.js';
import { postgresType, splitPostgresType } from '../../databases/postgres-types.js';
import { copyOut } from './postgres-rows.js';
import { asSubquery, cast, type Field, type Reader, selectAll, selectFrom, temporalField } from './reader.js';

const SESSION = {
  default_transaction_read_only: 'on',
  // The text of a value must not depend on how the server is set up.
  client_encoding: 'UTF8',
  DateStyle: 'ISO',
  IntervalStyle: 'postgres',
  bytea_output: 'hex',
  extra_float_digits: '3',
};

function describeField(name: string, declared: string): Field {
  const type = postgresType(declared);
  if (!type) return { name, type: STRING, isOrdered: false, unsupported: declared };
  if (isTemporal(type)) return temporalField(name, type);
  const kind = splitPostgresType(declared).name;
  const isOrdered = isInteger(type) || /^(numeric|text|uuid|character( varying)?|bpchar)$/.test(kind);
  const field = { name, type, isOrdered };
  if (type.kind === 'binary') return { ...field, arrives: { sql: (text) => `unhex(${text}[3:])`, type } };
  // The spaces that pad a char(n) are not part of its value.
  if (kind === 'character' || kind === 'bpchar') return { ...field, fetch: (column) => `${column}::text` };
  // A decimal can be NaN, so it is left to the strict conversion.
  const alwaysFits = isInteger(type) || ['boolean', 'float', 'double'].includes(type.kind);
  return alwaysFits ? { ...field, arrives: cast(type) } : field;
}

export async function openPostgresReader(server: PostgresServer, context: Context): Promise<Reader> {
  const database = await openPostgresDatabase(server, context);
  const { client, identifier, literal } = database;
  await database.configure(SESSION);
  return {
    ...database,
    async table(name) {
      const table = await findPostgresTable(database, name);
      if (!table) return undefined;
      const primaryKey = await firstValue(
        database,
        `SELECT attname FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[0]
          WHERE indrelid = ${table.oid} AND indisprimary`,
      );
      return { rows: Number(table.estimate), primaryKey };
    },
    async describe(select) {
      const { fields } = await client.query(`SELECT * FROM ${asSubquery(select)} LIMIT 0`).catch(database.fail);
      const types = fields.map(({ dataTypeID, dataTypeModifier }) => `format_type(${dataTypeID}, ${dataTypeModifier})`);
      const declared = await database.rows(`SELECT unnest(ARRAY[${types.join(', ')}]::text[]) AS type`);
      return fields.map(({ name }, index) => describeField(name, String(declared[index]?.type)));
    },
    async *csv(relation, fields) {
      const names = fields.map((_, index) => `c${index}`);
      const fetched = names.map((name, index) => fields[index]?.fetch?.(name) ?? name);
      const select = fields.some(({ fetch }) => fetch)
        ? `SELECT ${fetched.join(', ')} FROM ${asSubquery(selectAll(relation))} (${names.join(', ')})`
        : selectAll(relation);
      const copy = client.query(copyOut(`COPY ${enclosed(select)} TO STDOUT NULL ${literal('\\N')} CSV`));
      // The stream reports a connection that closes even after it has been given up.
      copy.on('error', () => {});
      try {
        yield* copy;
      } catch (error) {
        database.fail(error);
      }
    },
    cursor({ name, type }) {
      const column = identifier(name);
      return {
        value: column,
        above: (position) => `${column} > ${literal(position)}`,
        upTo: (position) => `${column} <= ${literal(position)}`,
        olderThan: (seconds) =>
          `${column} < date_trunc('${type.kind === 'date' ? 'day' : 'second'}', now() - interval '${seconds} seconds')`,
      };
    },
    async watchWriters(relation) {
      const writers = "SELECT DISTINCT virtualtransaction FROM pg_locks WHERE mode = 'RowExclusiveLock' AND granted";
      // The locks of this transaction name the tables that the relation reads, through views and partitions too.
      await database.execute(`BEGIN; ${selectFrom(relation, '1')} LIMIT 0`);
      const open = await database.rows(`${writers} AND (database, relation) IN
        (SELECT database, relation FROM pg_locks WHERE pid = pg_backend_pid())`);
      await database.execute('COMMIT');
      const ids = new Set(open.map((row) => row.virtualtransaction));
      return async () => ids.size > 0 && (await database.rows(writers)).some((row) => ids.has(row.virtualtransaction));
    },
  };
}
