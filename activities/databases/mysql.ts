import { connect, type Socket } from 'node:net';
import { type Connection, type ConnectionOptions, createConnection } from 'mysql2/promise';
import type { ServerOptions } from '../../workflows/definition/connectors/index.js';
import { codeOf, messageOf, PermanentError, TransientError } from '../../workflows/definition/errors.js';
import type { Context } from '../context.js';
import { CONNECT_TIMEOUT_MS, type Database, KEEP_ALIVE_MS, type TextRow } from './database.js';
import type { Quoting, TableName } from './names.js';
import { cutWhenStalled, type Lifetime } from './stalls.js';
import { tlsOptions } from './tls.js';

export type MysqlServer = Omit<ServerOptions<'mysql'>, 'type'>;

/** Too many connections, a shutdown, a lock wait, a deadlock, a killed session, a read-only or full server. */
const PASSING_ERRORS = new Set([1021, 1040, 1053, 1114, 1203, 1205, 1213, 1290, 1317, 1836, 1927]);

export const mysqlIdentifier = (name: string): string => `\`${name.replaceAll('`', '``')}\``;

/** Text that reads the same whether or not the session takes backslashes for escapes. */
const mysqlLiteral = (text: string): string =>
  /[\\\0]/.test(text) ? `_utf8mb4 X'${Buffer.from(text).toString('hex')}'` : `'${text.replaceAll("'", "''")}'`;

export const mysqlQuoting: Quoting = { identifier: mysqlIdentifier, literal: mysqlLiteral };

/** The server quotes the value at fault, and rows must stay out of Temporal's history. */
export const withoutMysqlValues = (message: string): string =>
  message
    .replace(/^(Duplicate entry|.*? value:?|Invalid .*? string:) '(?:.*'(?= for (?:key|column|function) )|.*)/s, '$1 …')
    .replace(/(no partition for value) .*/s, '$1 …');

/** What the server refused is permanent, bar a few refusals that pass. A broken connection is transient. */
export function classifyMysqlError(error: unknown, server: MysqlServer): Error {
  if (error instanceof PermanentError || error instanceof TransientError) return error;
  const { errno, sqlState } = error as { errno?: number; sqlState?: string };
  const message = `${server.host}:${server.port}: ${withoutMysqlValues(messageOf(error))}`;
  if (errno === 1045 || errno === 1044) return new PermanentError(`${message}. Check user and password.`);
  if (codeOf(error)?.startsWith('HANDSHAKE_')) return new PermanentError(`${message}. Check tls.`);
  if (/LOCAL INFILE command|requested the local file/.test(message)) {
    return new PermanentError(
      `${server.host}:${server.port} asked for a file of the worker's, and got none. Load files with a file source.`,
    );
  }
  const isRefusal = sqlState !== undefined && errno !== undefined && !PASSING_ERRORS.has(errno);
  return isRefusal ? new PermanentError(message) : new TransientError(message);
}

/** mysql2 tells TLS no name for an IP address, and Node would check the certificate against `localhost`, but for `_host`. */
function dial({ host, port }: MysqlServer): Socket {
  const socket = connect({ host, port, noDelay: true, keepAlive: true, keepAliveInitialDelay: KEEP_ALIVE_MS });
  return Object.assign(socket, { _host: host });
}

/** What mysql2 does not publish: its socket, and the statement in flight. */
export const driverState = (connection: Connection): { readonly stream: Socket; readonly _command?: unknown } =>
  (connection as unknown as { connection: { stream: Socket } }).connection;

/**
 * For MySQL and all that speak its protocol. The connection is cut on abort, and closed when the attempt ends. A server
 * that asks for a local file gets only what the statement's own `infileStreamFactory` gives, which must ignore the path.
 */
export async function connectMysql(
  server: MysqlServer,
  context: Lifetime,
  options: ConnectionOptions = {},
): Promise<Connection> {
  const { host, port, user, password, database } = server;
  const ssl = await tlsOptions(server.tls, context.directory);
  const connection = await createConnection({
    host,
    port,
    user,
    password,
    database,
    ...(ssl && { ssl: { ...ssl, verifyIdentity: true } }),
    allowPublicKeyRetrieval: true,
    charset: 'utf8mb4_general_ci',
    supportBigNumbers: true,
    bigNumberStrings: true,
    dateStrings: true,
    jsonStrings: true,
    connectTimeout: CONNECT_TIMEOUT_MS,
    stream: () => dial(server),
    ...options,
  }).catch((error: unknown) => {
    throw classifyMysqlError(error, server);
  });
  // A failure between statements is reported by the next one; unheard, it would end the process.
  connection.on('error', () => {});
  // mysql2's own destroy() only half-closes the socket, and never settles the statement in flight.
  const { stream } = driverState(connection);
  const cut = (): void => void stream.destroy(new Error('The attempt was stopped.'));
  context.signal.addEventListener('abort', cut);
  context.defer(() => {
    context.signal.removeEventListener('abort', cut);
    connection.destroy();
    stream.destroy();
  });
  context.signal.throwIfAborted();
  return connection;
}

export interface MysqlDatabase extends Database {
  readonly connection: Connection;
  /** Throws the error, classified. */
  fail(error: unknown): never;
}

async function open(server: MysqlServer, context: Lifetime): Promise<MysqlDatabase> {
  const connection = await connectMysql(server, context);
  const fail = (error: unknown): never => {
    throw classifyMysqlError(error, server);
  };
  return {
    ...mysqlQuoting,
    connection,
    fail,
    execute: async (sql) => void (await connection.query(sql).catch(fail)),
    rows: async (sql) =>
      (await connection.query({ sql, typeCast: (field) => field.string('utf8') }).catch(fail))[0] as TextRow[],
  };
}

const WHERE_AM_I = 'SELECT CONNECTION_ID() AS id, @@hostname AS host, @@port AS port';
const WAITING_FOR_CLIENT = /^(Writing to net|Reading from net|Sending to client|Receiving from client)$/;

export async function openMysqlDatabase(server: MysqlServer, context: Context): Promise<MysqlDatabase> {
  const database = await open(server, context);
  const driver = driverState(database.connection);
  let own: TextRow | undefined;
  async function isServerWorking(lifetime: Lifetime): Promise<boolean> {
    if (!own) return false;
    const probe = await open(server, lifetime);
    const [here] = await probe.rows(WHERE_AM_I);
    // A balancer may have led to another server, which knows nothing of the session.
    if (here?.host !== own.host || here?.port !== own.port) return true;
    const session = (await probe.rows('SHOW PROCESSLIST')).find(({ Id }) => Id === own?.id);
    return session !== undefined && session.Command !== 'Sleep' && !WAITING_FOR_CLIENT.test(session.State ?? '');
  }
  cutWhenStalled({ socket: driver.stream, isAwaitingServer: () => Boolean(driver._command), isServerWorking }, context);
  [own] = await database.rows(WHERE_AM_I).catch((error: unknown) => {
    // Not all that speak the protocol can say.
    if (error instanceof PermanentError) return [{}];
    throw error;
  });
  return database;
}

/** A table's engine, options and estimated rows; undefined if there is no such table. A view has no engine. */
export async function mysqlTableStatus(database: Database, { schema, name }: TableName): Promise<TextRow | undefined> {
  const [status] = await database.rows(`SELECT engine AS engine, create_options AS options, table_rows AS estimate
    FROM information_schema.tables
    WHERE table_schema = ${schema === undefined ? 'DATABASE()' : mysqlLiteral(schema)} AND table_name = ${mysqlLiteral(name)}`);
  return status;
}
