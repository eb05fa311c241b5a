import type { Engine } from './engine.js';
import { literal } from './sql.js';

/** Giving up early on a column of mostly distinct values saves a tenth of the time, and no space is lost on it. */
const DICTIONARY_ENTRIES = 4096;

export interface EncodedFile {
  readonly path: string;
  readonly rows: number;
  /** The encoder's own note to its sink, such as the format that it chose or the name that the file should get. */
  readonly tag?: string | undefined;
}

export interface EncodingContext {
  readonly engine: Engine;
  /** A new local path for a file that is to be staged. */
  newFile(extension: string): string;
}

/**
 * Writes the rows of a query in a wire format. The query may fail on a bad row: let its `QueryError` pass, and the
 * encoder is called again with the good rows only.
 */
export type Encoder = (select: string, context: EncodingContext) => Promise<readonly EncodedFile[]>;

/** Runs one `COPY` with the given options into a new file. */
export async function copyToFile(
  select: string,
  context: EncodingContext,
  extension: string,
  options: string,
): Promise<EncodedFile> {
  const path = context.newFile(extension);
  return { path, rows: await context.engine.run(`COPY (${select}) TO ${literal(path)} (${options})`) };
}

/** Writes a query of one text column as lines, exactly as they are. */
export function copyLines(select: string, context: EncodingContext, extension: string): Promise<EncodedFile> {
  return copyToFile(select, context, extension, "FORMAT csv, HEADER false, QUOTE '', ESCAPE '', COMPRESSION none");
}

export function parquetEncoder(options: string = ''): Encoder {
  return async (select, context) => [
    await copyToFile(
      select,
      context,
      'parquet',
      `FORMAT parquet, DICTIONARY_SIZE_LIMIT ${DICTIONARY_ENTRIES}${options && `, ${options}`}`,
    ),
  ];
}
