/** Parquet that Hive 2, 3 and 4 all read alike. */
import type { Column } from '../../workflows/definition/column-types.js';
import { PermanentError } from '../../workflows/definition/errors.js';
import type { Context } from '../context.js';
import { copyParquet, type Encoder, parquetEncoder } from '../rows/encoding.js';
import { Engine } from '../rows/engine.js';
import { identifier, sqlType } from '../rows/sql.js';
import type { Catalog } from './catalog.js';

/**
 * Hive 2 and 3 read timestamps only as INT96. Without the notes, Hive 3 shifts them by its own zone, and Hive 4 reads
 * days before 1582 as Julian ones.
 */
export const HIVE_PARQUET = `write_timestamp_as_int96 true, kv_metadata {"writer.time.zone": 'UTC', "writer.date.proleptic": 'true'}`;

/** DuckDB stores a decimal of fewer digits as an integer, which Hive 2 and 3 cannot read. The table's type still holds. */
const MIN_PRECISION = 19;

/** A column in a select list, as it must be stored. */
export function storedForHive({ name, type }: Column): string {
  const column = identifier(name);
  if (type.kind !== 'decimal' || type.precision >= MIN_PRECISION) return column;
  return `${column}::${sqlType({ ...type, precision: MIN_PRECISION })} AS ${column}`;
}

export function hiveParquetEncoder(columns: readonly Column[]): Encoder {
  const encode = parquetEncoder(HIVE_PARQUET);
  return (select, context) => encode(`SELECT ${columns.map(storedForHive).join(', ')} FROM (${select})`, context);
}

/** One in each half of the year, since a zone may agree with UTC in the other. */
const PROBE_TIMES = ['2020-01-15 12:00:00', '2020-07-15 12:00:00'];

/** Hive before 3.1.2 ignores the note of the writer's zone, and some settings then make it shift every timestamp. */
export async function checkReadsTimes(catalog: Catalog, folder: string, context: Context): Promise<void> {
  const [engine, localFile] = await Promise.all([Engine.open(context), context.scratch('probe')]);
  const values = PROBE_TIMES.map((time, index) => `TIMESTAMP '${time}' AS t${index}`);
  const columns = PROBE_TIMES.map((_, index) => `t${index} timestamp`);
  await copyParquet(`SELECT ${values}`, { engine, newFile: () => localFile }, HIVE_PARQUET);
  const row = await catalog.readBack(folder, { localFile }, `(${columns}) STORED AS PARQUET`);
  if (PROBE_TIMES.every((time, index) => row[index]?.startsWith(time))) return;
  throw new PermanentError(
    "This Hive shifts the timestamps in Parquet files by its own zone. Set hive.parquet.timestamp.skip.conversion to true in the server's hive-site.xml, or load into a text table.",
  );
}
