import type { SourceOptions } from '../../workflows/definition/connectors/index.js';
import type { StoreType } from '../../workflows/definition/connectors/stores.js';
import type { Context } from '../context.js';
import type { Source } from './source.js';

type SourceType = SourceOptions['type'];
type Opener<Options> = (options: Options, context: Context) => Promise<Source>;

const files: Opener<SourceOptions<StoreType>> = async (options, context) =>
  (await import('./files/source.js')).openFiles(options, context);
const tables: Opener<SourceOptions<'hive' | 'ta'>> = async (options, context) =>
  (await import('./warehouse/source.js')).openWarehouseSource(options, context);
const databases: Opener<SourceOptions<'mysql' | 'postgres'>> = async (options, context) =>
  (await import('./databases/source.js')).openDatabaseSource(options, context);

/** Each connector's code and libraries are loaded only when a job uses it. */
const sources: { readonly [Type in SourceType]: Opener<SourceOptions<Type>> } = {
  file: files,
  oss: files,
  sftp: files,
  hdfs: files,
  hive: tables,
  ta: tables,
  mysql: databases,
  postgres: databases,
  kafka: async (options, context) => (await import('./kafka/source.js')).openKafka(options, context),
  generate: async (options) => (await import('./generate.js')).openGenerate(options),
};

export function openSource(options: SourceOptions, context: Context): Promise<Source> {
  return (sources[options.type] as Opener<SourceOptions>)(options, context);
}
