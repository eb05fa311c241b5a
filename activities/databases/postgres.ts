import type { Socket } from 'node:net';
import pg from 'pg';
import type { ServerOptions } from '../../workflows/definition/connectors/index.js';
import { codeOf, messageOf, PermanentError, TransientError } from '../../workflows/definition/errors.js';
import type { Context } from '../context.js';
import { CONNECT_TIMEOUT_MS, type Database, KEEP_ALIVE_MS, type TextRow } from './database.js';
import { type Quoting, qualified, type TableName } from './names.js';
import { cutWhenStalled, type Lifetime } from './stalls.js';
import { tlsOptions } from './tls.js';

export type PostgresServer = Omit<ServerOptions<'postgres'>, 'type'>;

/** A lost connection, a deadlock, a lack of resources, a shutdown, a failing disk, a lock wait, a standby. */
const PASSING_STATES = /^(08|40|53|57|58|55P03|55006|25006|25P03)/;

const postgresQuoting: Quoting = { identifier: pg.escapeIdentifier, literal: pg.escapeLiteral };

/** Rows must stay out of Temporal's history, so the error's detail is dropped, and so is a value that it quotes. */
function describeRefusal({ code = '', message, where = '' }: pg.DatabaseError): string {
  const [, column] = /^COPY .*?, line \d+, column (.*?): "/m.exec(where) ?? [];
  const text = code.startsWith('22') ? message.replace(/".*"/s, '…') : message;
  return column === undefined ? text : `${text}, in column ${column}`;
}

function classifyPostgresError(error: unknown, server: PostgresServer): Error {
  if (error instanceof PermanentError || error instanceof TransientError) return error;
  const isRefusal = error instanceof pg.DatabaseError;
  const message = `${server.host}:${server.port}: ${isRefusal ? describeRefusal(error) : messageOf(error)}`;
  const code = codeOf(error) ?? '';
  if (!isRefusal) {
    const isTls = /CERT|SIGNATURE/.test(code) || message.includes('does not support SSL');
    return isTls ? new PermanentError(`${message}. Check tls.`) : new TransientError(message);
  }
  if (code.startsWith('28')) return new PermanentError(`${message}. Check user, password and tls.`);
  return PASSING_STATES.test(code) ? new TransientError(message) : new PermanentError(message);
}

export interface PostgresDatabase extends Database {
  readonly client: pg.Client;
  /** Throws the error, classified. */
  fail(error: unknown): never;
  /** Sets those of the settings that the server has. HybridDB and Greenplum lack the newer ones. */
  configure(settings: Readonly<Record<string, string>>): Promise<void>;
}

async function open(server: PostgresServer, context: Lifetime): Promise<PostgresDatabase> {
  const { host, port, user, database } = server;
  const client = new pg.Client({
    host,
    port,
    user,
    database,
    // As a function, an empty password is not replaced by the worker's own PGPASSWORD or .pgpass.
    password: () => server.password,
    ssl: (await tlsOptions(server.tls, context.directory)) ?? false,
    application_name: 'loadline',
    connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
    keepAlive: true,
    keepAliveInitialDelayMillis: KEEP_ALIVE_MS,
    types: { getTypeParser: () => String },
  });
  const fail = (error: unknown): never => {
    throw classifyPostgresError(error, server);
  };
  // A failure between statements is reported by the next one; unheard, it would end the process.
  client.on('error', () => {});
  const cut = (): void => void client.connection.stream.destroy(new Error('The attempt was stopped.'));
  context.signal.throwIfAborted();
  context.signal.addEventListener('abort', cut);
  context.defer(() => {
    context.signal.removeEventListener('abort', cut);
    client.end().catch(() => {});
    client.connection.stream.destroy();
  });
  await client.connect().catch(fail);
  const execute = async (sql: string): Promise<void> => void (await client.query(sql).catch(fail));
  return {
    ...postgresQuoting,
    client,
    fail,
    execute,
    rows: async (sql) => (await client.query(sql).catch(fail)).rows,
    configure(settings) {
      const wanted = Object.entries(settings).map((pair) => `(${pair.map(pg.escapeLiteral).join(', ')})`);
      return execute(`SELECT set_config(name, value, false)
        FROM (VALUES ${wanted.join(', ')}) AS wanted (name, value) JOIN pg_settings USING (name)`);
    },
  };
}

const WHERE_AM_I = 'SELECT pg_backend_pid() AS id, pg_postmaster_start_time() AS started';

/** The connection is cut on abort or when it stalls, and closed when the attempt ends. */
export async function openPostgresDatabase(server: PostgresServer, context: Context): Promise<PostgresDatabase> {
  const database = await open(server, context);
  const client = database.client as pg.Client & { readonly readyForQuery: boolean };
  let own: TextRow | undefined;
  async function isServerWorking(lifetime: Lifetime): Promise<boolean> {
    if (!own) return false;
    const probe = await open(server, lifetime);
    // A balancer may have led to another server, which knows nothing of the session.
    if ((await probe.rows(WHERE_AM_I))[0]?.started !== own.started) return true;
    const working = await probe.rows(`SELECT 1 FROM pg_stat_activity a WHERE pid = ${own.id} AND state NOT LIKE 'idle%'
      AND coalesce(row_to_json(a) ->> 'wait_event', '') NOT IN ('ClientRead', 'ClientWrite')`);
    return working.length > 0;
  }
  const socket = client.connection.stream as Socket;
  cutWhenStalled({ socket, isAwaitingServer: () => !client.readyForQuery, isServerWorking }, context);
  [own] = await database.rows(WHERE_AM_I);
  return database;
}

/** A table's `oid`, `schema`, `name`, `kind` and estimated rows; undefined if there is no such table. */
export async function findPostgresTable(database: Database, table: TableName): Promise<TextRow | undefined> {
  // A table that was never analysed has no count, but its size says enough.
  const [found] = await database.rows(`SELECT c.oid, nspname AS schema, relname AS name, relkind AS kind,
      CASE WHEN reltuples > 0 THEN reltuples::bigint ELSE pg_relation_size(c.oid) / 100 END AS estimate
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE c.oid = to_regclass(${database.literal(qualified(table, database))})`);
  return found;
}
