import type { ServerOptions, TargetOptions } from '../../workflows/definition/connectors/index.js';
import type { StoreType } from '../../workflows/definition/connectors/stores.js';
import type { Context } from '../context.js';
import type { Sink, SinkContext } from './sink.js';

type TargetType = TargetOptions['type'];
type Opener<Options> = (options: Options, context: SinkContext) => Promise<Sink>;

const folder: Opener<TargetOptions<StoreType>> = async (options, context) =>
  (await import('./folder/sink.js')).openFolder(options, context);
const warehouse: Opener<TargetOptions<'hive' | 'ta'>> = async (options, context) =>
  (await import('./warehouse/sink.js')).openWarehouse(options, context);

/** Each connector's code and libraries are loaded only when a job uses it. */
const sinks: { readonly [Type in TargetType]: Opener<TargetOptions<Type>> } = {
  ta: warehouse,
  hive: warehouse,
  file: folder,
  oss: folder,
  sftp: folder,
  hdfs: folder,
  stdout: async (options, context) => (await import('./folder/stdout.js')).openStdout(options, context),
  palo: async (options, context) => (await import('./palo/sink.js')).openPalo(options, context),
  mysql: async (options, context) => (await import('./tables/mysql.js')).openMysql(options, context),
  postgres: async (options, context) => (await import('./tables/postgres.js')).openPostgres(options, context),
  gbase: async (options, context) => (await import('./tables/gbase/sink.js')).openGbase(options, context),
};

export const SINK_TYPES = Object.keys(sinks) as TargetType[];

export function openSink(options: TargetOptions, context: SinkContext): Promise<Sink> {
  return (sinks[options.type] as Opener<TargetOptions>)(options, context);
}

/** A connection on which a `sql` step runs. Opening it connects. */
export interface Session {
  /** Throws a `PermanentError` if the server refused the statement. Any other error leaves the outcome unknown. */
  execute(sql: string): Promise<void>;
  /** As of the server's last answer. Absent where there are no transactions. */
  hasOpenTransaction?(): boolean;
}

type SessionOpener<Options> = (options: Options, context: Context) => Promise<Session>;

const mysqlProtocol: SessionOpener<ServerOptions<'mysql' | 'palo' | 'gbase'>> = async (options, context) =>
  (await import('../databases/mysql.js')).openMysqlDatabase(options, context);
const hiveServer: SessionOpener<ServerOptions<'hive' | 'ta'>> = async (options, context) =>
  (await import('../hive/session.js')).openHiveSession(options, context);

const sessions: { readonly [Type in ServerOptions['type']]: SessionOpener<ServerOptions<Type>> } = {
  palo: mysqlProtocol,
  mysql: mysqlProtocol,
  gbase: mysqlProtocol,
  postgres: async (options, context) =>
    (await import('../databases/postgres.js')).openPostgresDatabase(options, context),
  hive: hiveServer,
  ta: hiveServer,
};

export function openSession(options: ServerOptions, context: Context): Promise<Session> {
  return (sessions[options.type] as SessionOpener<ServerOptions>)(options, context);
}
