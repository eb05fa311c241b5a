/**
 * The two wire formats. CSV is the cheapest for both sides, but Doris has no dependable way to quote in it, so a chunk
 * with a value that CSV would garble goes as JSON lines.
 */
import { isText } from '../../../workflows/definition/column-types.js';
import { toText } from '../../rows/conversion.js';
import { copyLines, copyToFile, type Encoder } from '../../rows/encoding.js';
import { QueryError } from '../../rows/engine.js';
import type { Projection } from '../../rows/projection.js';
import { identifier, literal } from '../../rows/sql.js';

const JSON_TAG = 'json';
const NEEDS_JSON = 'this chunk needs JSON';
const RARE_SEPARATOR = '\x01';

/** A user's delimiter is kept if no number, date or `\N` can contain it. */
const separatorFor = (delimiter: string | undefined): string =>
  delimiter !== undefined && /^[\t,;|^~#@!$]$/.test(delimiter) ? delimiter : RARE_SEPARATOR;

function csvSelect(columns: Projection, separator: string, select: string): string {
  const fields = columns.map(({ name, type }, index) => {
    const value = identifier(name);
    if (!isText(type)) return value;
    const hazards = [
      ...[separator, '\n', '\r'].map((character) => `contains(${value}, ${literal(character)})`),
      `${value} = '\\N'`,
      // Doris strips a byte order mark from the start of a batch, and skips blank lines.
      ...(index === 0 ? [`starts_with(${value}, chr(65279))`] : []),
      ...(columns.length === 1 ? [`${value} = ''`] : []),
    ];
    return `CASE WHEN ${hazards.join(' OR ')} THEN error(${literal(NEEDS_JSON)}) ELSE ${value} END`;
  });
  return `SELECT ${fields.join(', ')} FROM (${select})`;
}

/** Every value is a string, because Doris reads JSON numbers through doubles. */
function jsonSelect(columns: Projection, select: string): string {
  const members = columns.map(({ name, type }) => `${literal(name)}, ${toText(identifier(name), type)}`);
  return `SELECT json_object(${members.join(', ')})::VARCHAR FROM (${select})`;
}

export function batchEncoder(columns: Projection, delimiter: string | undefined): Encoder {
  const separator = separatorFor(delimiter);
  const csv = `FORMAT csv, HEADER false, DELIMITER ${literal(separator)}, QUOTE '', ESCAPE '', NULLSTR '\\N', COMPRESSION none`;
  return async (select, context) => {
    try {
      return [{ ...(await copyToFile(csvSelect(columns, separator, select), context, 'csv', csv)), tag: separator }];
    } catch (error) {
      if (!(error instanceof QueryError && error.message.endsWith(NEEDS_JSON))) throw error;
      return [{ ...(await copyLines(jsonSelect(columns, select), context, 'jsonl')), tag: JSON_TAG }];
    }
  };
}

/** The headers that describe a file with this tag, which is `json` or a CSV file's separator. */
export function formatHeaders(tag: string = RARE_SEPARATOR): Record<string, string> {
  if (tag === JSON_TAG) return { format: 'json', read_json_by_line: 'true' };
  return { format: 'csv', column_separator: tag < ' ' ? `\\x${Buffer.from(tag).toString('hex')}` : tag };
}
