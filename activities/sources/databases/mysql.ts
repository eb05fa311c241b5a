import type { SourceOptions } from '../../../workflows/definition/connectors/index.js';
import { firstValue } from '../../databases/database.js';
import {
  type MysqlDatabase,
  type MysqlServer,
  mysqlIdentifier,
  mysqlTableStatus,
  openMysqlDatabase,
} from '../../databases/mysql.js';
import { qualified, type TableName } from '../../databases/names.js';
import { mysqlServerIds } from '../../databases/server-ids.js';
import type { Lifetime } from '../../databases/stalls.js';
import { describeColumns } from './mysql-describe.js';
import { asUnrepeatedInstant, describeField } from './mysql-fields.js';
import { mysqlCsv } from './mysql-rows.js';
import {
  asSubquery,
  type Field,
  type Reader,
  type Relation,
  selectAll,
  selectFrom,
  type TableFacts,
} from './reader.js';

/** The server gives up on a client that reads nothing for this long, and a slow pace or a busy worker reads late. */
const WRITE_TIMEOUT_SECONDS = 3600;
const NO_LIMIT = '18446744073709551615';
/** MariaDB from 10.4. Other servers take a TIMESTAMP through a view or a subquery as a time on the session's clock. */
const KEEPS_INSTANTS = /^(?!5\.|10\.[0-3]\.).*MariaDB/;

/** By collation id, the character sets in which some bytes have no Unicode. The server's latin1 maps all 256. */
async function lossyCharsets(database: MysqlDatabase): Promise<Map<number, string>> {
  const collations =
    await database.rows(`SELECT id AS id, character_set_name AS charset FROM information_schema.collations
    WHERE character_set_name NOT LIKE 'utf%' AND character_set_name NOT IN ('ucs2', 'latin1', 'binary')`);
  return new Map(collations.map(({ id, charset }) => [Number(id), String(charset)]));
}

async function tableFacts(
  database: MysqlDatabase,
  table: TableName & { readonly schema: string },
  ignoresCase: boolean,
): Promise<TableFacts | undefined> {
  const status = await mysqlTableStatus(database, table);
  if (!status) return undefined;
  const id = qualified(table, database);
  const columns = await database.rows(`SHOW FULL COLUMNS FROM ${id}`);
  // MariaDB refuses SHOW INDEX to an account that has only column grants.
  const key = await firstValue(
    database,
    `SELECT column_name FROM information_schema.statistics WHERE table_schema = ${database.literal(table.schema)}
      AND table_name = ${database.literal(table.name)} AND index_name = 'PRIMARY' AND seq_in_index = 1`,
  );
  const isKeyReadable = columns.some(({ Field, Privileges }) => Field === key && Privileges?.includes('select'));
  return {
    id,
    fullName: ignoresCase ? id.toLowerCase() : id,
    descendants: [],
    isView: !status.engine,
    rows: Number(status.estimate ?? 0),
    columns: columns.map(({ Field }) => String(Field)),
    primaryKey: isKeyReadable ? key : undefined,
  };
}

/** The server may drop a subquery's ORDER BY unless it has a LIMIT. One is added where no other clause is in the way. */
function keepingOrder(select: string): string {
  const takesLimit = /\border\s+by\b/i.test(select) && !/\b(limit|offset|fetch|for|lock)\b/i.test(select);
  return takesLimit ? `${select.replace(/[;\s]+$/, '')}\nLIMIT ${NO_LIMIT}` : select;
}

/** Selects each field in the form that gives its exact value. That takes a subquery, unless they are a table's columns. */
function exactSelect(relation: Relation, fields: readonly Field[], keepsInstants: boolean): string {
  if (!fields.some(({ fetch }) => fetch)) return selectAll(relation);
  const names = fields.map(({ name }) => mysqlIdentifier(name));
  const items = fields.every(({ fetch }, index) => !fetch || relation.items?.[index] === names[index])
    ? relation.items
    : undefined;
  const areInstantsExact = keepsInstants || (items !== undefined && !relation.isView);
  const list = (items ?? names)
    .map((item, index) => {
      const { type, fetch } = fields[index] as Field;
      return type.kind === 'timestamptz' && !areInstantsExact ? asUnrepeatedInstant(item) : (fetch?.(item) ?? item);
    })
    .join('\n, ');
  return items ? selectFrom(relation, list) : `SELECT ${list} FROM ${asSubquery(keepingOrder(selectAll(relation)))}`;
}

export async function openMysqlReader(
  server: MysqlServer,
  { session, zeroDates }: SourceOptions<'mysql'>,
  lifetime: Lifetime,
): Promise<Reader> {
  const database = await openMysqlDatabase(server, lifetime);
  const { identifier, literal: quoted } = database;
  await database.execute(`SET NAMES utf8mb4, autocommit = 1, sql_select_limit = ${NO_LIMIT},
    net_write_timeout = ${WRITE_TIMEOUT_SECONDS}, sql_mode = REPLACE(@@sql_mode, 'PAD_CHAR_TO_FULL_LENGTH', ${quoted('')})`);
  await database.execute('SET SESSION TRANSACTION READ ONLY');
  for (const sql of session) await database.execute(sql);
  const [own] = await database.rows(
    'SELECT @@max_user_connections AS connections, DATABASE() AS name, VERSION() AS version, @@lower_case_table_names AS folding',
  );
  const lossy = await lossyCharsets(database);
  return {
    ...database,
    connectionLimit: Number(own?.connections) > 0 ? Number(own?.connections) : Infinity,
    table: ({ schema = own?.name ?? server.database, name }) =>
      tableFacts(database, { schema, name }, own?.folding !== '0'),
    whereAmI: async () => ({ serverIds: await mysqlServerIds(database), database: own?.name ?? server.database }),
    async describe(select) {
      const columns = await describeColumns(database, select);
      return columns.map(({ packet, collation }) => describeField(packet, zeroDates, lossy.get(collation)));
    },
    csv(relation, fields) {
      return mysqlCsv(
        database,
        exactSelect(relation, fields, KEEPS_INSTANTS.test(own?.version ?? '')),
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
