import type { FileLayout } from '../../../../workflows/definition/connectors/file-writing.js';
import { HIVE_PARQUET, storedForHive } from '../../../hive/parquet.js';
import { copyParquet, type EncodedFile, type EncodingContext } from '../../../rows/encoding.js';
import type { Rule } from '../../../rows/projection.js';
import { identifier } from '../../../rows/sql.js';
import type { WrittenColumn } from './spelling.js';
import { textFormat } from './text.js';

export interface FileFormat {
  /** What the format cannot carry in one of a file's columns, for the projection to reject. */
  rules(column: WrittenColumn, columns: readonly WrittenColumn[]): Rule[];
  /** Writes these columns of a query's rows as one file. */
  write(columns: readonly WrittenColumn[], select: string, context: EncodingContext): Promise<EncodedFile>;
}

/** Throws a `PermanentError` for options that cannot work together. */
export function fileFormat(options: FileLayout, signal: AbortSignal): FileFormat {
  if (options.format !== 'parquet') return textFormat(options, signal);
  const { compression = 'snappy', int96 = false } = options;
  const codec = compression === 'none' ? 'uncompressed' : compression;
  return {
    rules: () => [],
    write: (columns, select, context) =>
      copyParquet(
        `SELECT ${columns.map((column) => (int96 ? storedForHive(column) : identifier(column.name))).join(', ')} FROM (${select})`,
        context,
        `COMPRESSION ${codec}, ${int96 ? HIVE_PARQUET : 'write_timestamp_as_int96 false'}`,
      ),
  };
}
