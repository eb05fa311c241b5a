/** Deals all of a load's rows out to files: by a column's value, evenly, or by size. Rows keep their order. */
import { rm, stat } from 'node:fs/promises';
import { type FileWriting, MAX_FILES } from '../../../workflows/definition/connectors/file-writing.js';
import { PermanentError } from '../../../workflows/definition/errors.js';
import { formatCount } from '../../../workflows/definition/units.js';
import type { EncodedFile } from '../../rows/encoding.js';
import type { Engine } from '../../rows/engine.js';
import { identifier } from '../../rows/sql.js';
import type { FileColumn, FileColumns } from './columns.js';
import { stemOf } from './names.js';

/** Aims a little under `maxFileSize`, so that few files have to be written twice. */
const FILL = 0.95;

/** Consecutive rows of the table `spread`. */
interface Span {
  readonly start: number;
  readonly rows: number;
  readonly tag?: string | undefined;
}

type Write = (select: string) => Promise<EncodedFile>;

/** The table's columns are renamed, since one of the user's could hide `rowid`. */
const slot = (index: number): string => `c${index}`;

async function spansByValue(engine: Engine, select: string, slots: string, key: FileColumn): Promise<Span[]> {
  const value = `${identifier(key.name)}::VARCHAR`;
  const [found] = await engine.rows(`SELECT count(*) AS count FROM (SELECT DISTINCT ${value} FROM (${select}))`);
  if (Number(found?.count) > MAX_FILES) {
    throw new PermanentError(
      `${key.name} has ${formatCount(Number(found?.count))} different values, and nameBy writes at most ${formatCount(MAX_FILES)} files. Name them by a coarser column.`,
    );
  }
  await engine.run(`CREATE TEMP TABLE spread AS SELECT * EXCLUDE (place)
    FROM (SELECT ${slots}, ${value} AS value, row_number() OVER () AS place FROM (${select})) ORDER BY value, place`);
  const groups = await engine.rows(
    'SELECT value, min(rowid) AS start, count(*) AS count FROM spread GROUP BY value ORDER BY start',
  );
  return groups.map(({ value: text, start, count }) => ({
    start: Number(start),
    rows: Number(count),
    tag: stemOf(text as string | null),
  }));
}

async function evenSpans(engine: Engine, select: string, slots: string, files: number): Promise<Span[]> {
  const rows = await engine.run(`CREATE TEMP TABLE spread AS SELECT ${slots} FROM (${select})`);
  const edge = (file: number): number => Math.ceil((rows * file) / files);
  return Array.from({ length: files }, (_, file) => ({ start: edge(file), rows: edge(file + 1) - edge(file) }));
}

/** A file's size is known only once it is encoded and compressed, so each file tells how many rows the next may take. */
async function roll(span: Span, maxBytes: number, write: (span: Span) => Promise<EncodedFile>): Promise<EncodedFile[]> {
  const files: EncodedFile[] = [];
  const end = span.start + span.rows;
  for (let [start, room] = [span.start, span.rows]; start < end; ) {
    const rows = Math.min(room, end - start);
    const file = await write({ ...span, start, rows });
    const { size } = await stat(file.path);
    room = Math.max(1, Math.floor((rows * maxBytes * FILL) / size));
    if (size > maxBytes && rows > 1) {
      await rm(file.path);
      continue;
    }
    start += rows;
    if (files.push(file) > MAX_FILES) {
      throw new PermanentError(`The rows need more than ${formatCount(MAX_FILES)} files. Raise maxFileSize.`);
    }
  }
  return files;
}

export async function spread(
  { files: count = 1, maxFileSize }: Pick<FileWriting, 'files' | 'maxFileSize'>,
  { stored, key }: FileColumns,
  rows: { readonly engine: Engine; readonly select: string },
  write: Write,
): Promise<EncodedFile[]> {
  const { engine, select } = rows;
  if (!key && count === 1 && maxFileSize === undefined) return [await write(select)];
  const slots = stored.map(({ name }, index) => `${identifier(name)} AS ${slot(index)}`).join(', ');
  const names = stored.map(({ name }, index) => `${slot(index)} AS ${identifier(name)}`).join(', ');
  const writeSpan = async ({ start, rows: length, tag }: Span): Promise<EncodedFile> => ({
    ...(await write(`SELECT ${names} FROM spread WHERE spread.rowid >= ${start} AND spread.rowid < ${start + length}`)),
    tag,
  });
  const files: EncodedFile[] = [];
  for (const span of await (key ? spansByValue(engine, select, slots, key) : evenSpans(engine, select, slots, count))) {
    files.push(...(maxFileSize === undefined ? [await writeSpan(span)] : await roll(span, maxFileSize, writeSpan)));
  }
  return files;
}
