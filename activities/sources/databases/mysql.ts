import type { FieldPacket } from 'mysql2';
import { type ColumnType, parseType, STRING } from '../../../workflows/definition/column-types.js';
import type { Context } from '../../context.js';
import { firstValue } from '../../databases/database.js';
import { type MysqlServer, mysqlTableStatus, openMysqlDatabase } from '../../databases/mysql.js';
import { qualified } from '../../databases/names.js';
import { literal } from '../../rows/sql.js';
import { integerType } from '../../sinks/tables/mysql-columns.js';
import { mysqlCsv } from './mysql-rows.js';
import { asSubquery, cast, type Field, type Reader, selectAll, selectFrom, temporalField } from './reader.js';

/** The protocol's type codes. */
const INTEGER_BITS: Readonly<Record<number, number>> = { 1: 8, 2: 16, 3: 32, 8: 64, 9: 24, 13: 15 };
const CODE = { float: 4, double: 5, timestamp: 7, date: 10, datetime: 12, bit: 16, decimal: 246 } as const;
const STRING_CODES: readonly number[] = [15, 249, 250, 251, 252, 253, 254];
const UNSUPPORTED: Readonly<Record<number, string>> = { 242: 'vector', 255: 'geometry' };

const [UNSIGNED_FLAG, ENUM_OR_SET_FLAGS] = [32, 256 | 2048];
const BINARY_CHARSET = 63;
/** The server gives up on a client that reads nothing for this long, and a slow pace or a busy worker reads late. */
const WRITE_TIMEOUT_SECONDS = 3600;

export type ZeroDates = 'reject' | 'null';

/** A zero date does not cast, so it is NULL unless it has a problem. */
function temporal(name: string, kind: 'date' | 'timestamp' | 'timestamptz', zeroDates: ZeroDates): Field {
  const field = temporalField(name, { kind });
  const reason = `Column ${name} holds a zero date. Set zeroDates: null to read it as NULL.`;
  const ofZero = zeroDates === 'null' ? 'NULL' : literal(reason);
  return { ...field, problem: (text) => `if(starts_with(${text}, '0000-00-00'), ${ofZero}, ${field.problem(text)})` };
}

/** The text of a TIMESTAMP is in the session's zone, where an hour can come twice. */
const asInstant = (column: string): string =>
  `IF(${column} + 0 = 0, '0000-00-00 00:00:00', CONCAT(TIMESTAMP '1970-01-01 00:00:00' + INTERVAL UNIX_TIMESTAMP(${column}) SECOND, '+00'))`;

function describeField(packet: FieldPacket, zeroDates: ZeroDates): Field {
  const { name, columnType: code = 0, columnLength: length = 0, decimals } = packet;
  const flags = Number(packet.flags);
  const isUnsigned = (flags & UNSIGNED_FLAG) !== 0;
  const plain = (type: ColumnType, isOrdered: boolean): Field => ({ name, type, isOrdered, arrives: cast(type) });
  const bits = INTEGER_BITS[code];
  if (bits) return plain(integerType(bits, isUnsigned), true);
  switch (code) {
    case CODE.bit:
      return {
        ...plain(length === 1 ? { kind: 'boolean' } : integerType(length, true), false),
        fetch: (c) => `${c} + 0`,
      };
    // A float's own text has six digits.
    case CODE.float:
      return { ...plain({ kind: 'float' }, false), fetch: (column) => `${column} + 0e0` };
    case CODE.double:
      return plain({ kind: 'double' }, false);
    case CODE.decimal: {
      const precision = length - Number(decimals > 0) - Number(!isUnsigned);
      return { name, type: parseType(`decimal(${precision},${decimals})`) ?? STRING, isOrdered: precision <= 38 };
    }
    case CODE.date:
      return temporal(name, 'date', zeroDates);
    case CODE.datetime:
      return temporal(name, 'timestamp', zeroDates);
    case CODE.timestamp:
      // In the hour that comes twice, a comparison depends on whether it uses an index.
      return { ...temporal(name, 'timestamptz', zeroDates), fetch: asInstant, isOrdered: false };
  }
  const isString = STRING_CODES.includes(code);
  if (isString && packet.characterSet === BINARY_CHARSET) {
    const type = { kind: 'binary' } as const;
    return { name, type, isOrdered: false, arrives: { sql: (text) => `unhex(${text})`, type } };
  }
  return { name, type: STRING, isOrdered: isString && !(flags & ENUM_OR_SET_FLAGS), unsupported: UNSUPPORTED[code] };
}

export async function openMysqlReader(server: MysqlServer, zeroDates: ZeroDates, context: Context): Promise<Reader> {
  const database = await openMysqlDatabase(server, context);
  const { connection, identifier, literal: quoted } = database;
  await database.execute(
    `SET NAMES utf8mb4, autocommit = 1, sql_select_limit = 18446744073709551615, net_write_timeout = ${WRITE_TIMEOUT_SECONDS}`,
  );
  await database.execute('SET SESSION TRANSACTION READ ONLY');
  return {
    ...database,
    async table(name) {
      const status = await mysqlTableStatus(database, name);
      if (!status) return undefined;
      const [first] = await database.rows(`SHOW INDEX FROM ${qualified(name, database)} WHERE Key_name = 'PRIMARY'`);
      return { rows: Number(status.estimate ?? 0), primaryKey: first?.Column_name ?? undefined };
    },
    async describe(select) {
      const prepared = await connection.prepare(select).catch(database.fail);
      const { columns } = (prepared as unknown as { statement: { columns: FieldPacket[] } }).statement;
      connection.unprepare(select);
      return columns.map((column) => describeField(column, zeroDates));
    },
    csv(relation, fields) {
      const fetched = (items: readonly string[]): string =>
        items.map((item, index) => fields[index]?.fetch?.(item) ?? item).join('\n, ');
      const names = fields.map(({ name }) => identifier(name));
      const { items } = relation;
      let sql = selectAll(relation);
      if (fields.some(({ fetch }) => fetch)) {
        const arePlain = items && fields.every(({ fetch }, index) => !fetch || items[index] === names[index]);
        sql = arePlain ? selectFrom(relation, fetched(items)) : `SELECT ${fetched(names)} FROM ${asSubquery(sql)}`;
      }
      return mysqlCsv(
        database,
        sql,
        fields.map(({ type }) => type.kind === 'binary'),
      );
    },
    cursor({ name, type }) {
      const column = identifier(name);
      if (type.kind === 'timestamptz') {
        const value = `UNIX_TIMESTAMP(${column})`;
        return {
          value,
          // The first half is only there for the index.
          above: (position) => `${column} > FROM_UNIXTIME(${position}) - INTERVAL 1 DAY AND ${value} > ${position}`,
          upTo: (position) => `${value} <= ${position}`,
          olderThan: (seconds) => `${value} < UNIX_TIMESTAMP() - ${seconds}`,
        };
      }
      // Against quoted text, a large number would be compared as a double.
      const operand = (position: string): string => (/^-?\d+$/.test(position) ? position : quoted(position));
      return {
        value: column,
        above: (position) => `${column} > ${operand(position)}`,
        upTo: (position) => `${column} <= ${operand(position)}`,
        olderThan: (seconds) =>
          `${column} < CAST(NOW() - INTERVAL ${seconds} SECOND AS ${type.kind === 'date' ? 'DATE' : 'DATETIME'})`,
      };
    },
    async watchWriters(relation) {
      const count = async (isolation: string): Promise<number> => {
        await database.execute(`SET TRANSACTION ISOLATION LEVEL READ ${isolation}`);
        return Number(await firstValue(database, selectFrom(relation, 'count(*)')));
      };
      return async () => (await count('UNCOMMITTED')) > (await count('COMMITTED'));
    },
  };
}
