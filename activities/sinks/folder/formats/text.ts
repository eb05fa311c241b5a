/** Every text format: DuckDB writes the lines in UTF-8, and another encoding or gzip is a second pass over the bytes. */
import { createReadStream, createWriteStream } from 'node:fs';
import { rm, writeFile } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import { createGzip } from 'node:zlib';
import iconv from 'iconv-lite';
import { STRING } from '../../../../workflows/definition/column-types.js';
import type { FileLayout } from '../../../../workflows/definition/connectors/file-writing.js';
import { PermanentError } from '../../../../workflows/definition/errors.js';
import { toText } from '../../../rows/conversion.js';
import { copyToFile } from '../../../rows/encoding.js';
import type { Engine } from '../../../rows/engine.js';
import type { Rule } from '../../../rows/projection.js';
import { identifier, literal } from '../../../rows/sql.js';
import { type Charset, charsetOf } from './charset.js';
import { delimited } from './delimited.js';
import { fixedWidth } from './fixed.js';
import type { FileFormat } from './format.js';
import { jsonLines } from './json-lines.js';
import { isFreeText, type Spelling, type WrittenColumn } from './spelling.js';

const PASS_BYTES = 2 ** 20;

function textOf(value: string, { type, pattern }: WrittenColumn): string {
  const text = toText(value, type, pattern);
  // DuckDB writes .5 where the type has no whole digits, which JSON and some readers refuse.
  return type.kind === 'decimal' && type.precision === type.scale ? `replace(${text}, '.', '0.')` : text;
}

function spellingOf(options: FileLayout, charset: Charset): Spelling {
  if (options.format === 'jsonl') return jsonLines;
  return options.format === 'fixed' ? fixedWidth(options, charset) : delimited(options);
}

function checkEncodable(texts: readonly (string | undefined)[], { name, isUtf8 }: Charset): void {
  const lost = !isUtf8 && texts.find((text) => text && iconv.decode(iconv.encode(text, name), name) !== text);
  if (lost) throw new PermanentError(`${lost} cannot be written in ${name}. Change it, or use another encoding.`);
}

export function textFormat(options: FileLayout, signal: AbortSignal): FileFormat {
  const charset = charsetOf(options.encoding);
  const spelling = spellingOf(options, charset);
  const { header = options.format === 'csv' } = options;
  const lineEnd = options.lineEnd === 'crlf' ? '\r\n' : '\n';
  const isGzip = options.compression === 'gzip';
  const headers = new WeakMap<readonly WrittenColumn[], string>();
  checkEncodable([options.delimiter, options.quote, options.nullValue], charset);

  function textRules(column: WrittenColumn): Rule[] {
    const reason = `The value holds a character that ${charset.name} lacks. Use an encoding such as UTF-8 or GB18030.`;
    return [
      ...(charset.lacks && isFreeText(column) ? [{ broken: charset.lacks, reason }] : []),
      ...spelling.rules(column),
    ];
  }

  /** The names are spelt, and held to the rules, as a row of strings would be. */
  async function headerLine(columns: readonly WrittenColumn[], engine: Engine): Promise<string> {
    const names = Array.isArray(header) ? header : columns.map(({ name }) => name);
    if (names.length !== columns.length) {
      throw new PermanentError(`header lists ${names.length} names for ${columns.length} columns. Give one for each.`);
    }
    const fields = names.map((name, index) => ({
      column: { name, type: STRING, width: columns[index]?.width },
      text: literal(name),
    }));
    const faults = fields.flatMap(({ column, text }) =>
      textRules(column).map((rule) => `WHEN ${rule.broken(text)} THEN ${literal(`${column.name}. ${rule.reason}`)}`),
    );
    const [spelt] = await engine.rows(
      `SELECT ${spelling.line(fields)} AS line, CASE WHEN false THEN '' ${faults.join(' ')} END AS fault`,
    );
    if (spelt?.fault) throw new PermanentError(`The header cannot hold the name ${spelt.fault}`);
    return `${spelt?.line}${lineEnd}`;
  }

  return {
    rules: (column) => [
      ...(column.type.kind === 'binary'
        ? [
            {
              broken: (value: string) => `(${value} IS NOT NULL AND ${textOf(value, column)} IS NULL)`,
              reason: 'The bytes are not UTF-8 text. Write parquet, or use hex() or base64() in a sql transform.',
            },
          ]
        : []),
      ...textRules(column).map((rule) => ({ ...rule, broken: (value: string) => rule.broken(textOf(value, column)) })),
    ],
    async write(columns, select, context) {
      if (options.format === 'jsonl') {
        checkEncodable(
          columns.map(({ name }) => name),
          charset,
        );
      }
      const fields = columns.map((column, index) => ({ column, text: `t${index}` }));
      const values = fields.map(({ column, text }) => `${textOf(identifier(column.name), column)} AS ${text}`);
      const texts = `SELECT ${values.join(', ')} FROM (${select})`;
      const [query, dialect] =
        spelling.native && columns.length > 1
          ? [texts, spelling.native]
          : [`SELECT ${spelling.line(fields)} FROM (${texts})`, "QUOTE '', ESCAPE ''"];
      const top = header ? (headers.get(columns) ?? (await headerLine(columns, context.engine))) : '';
      headers.set(columns, top);
      // Given a prefix, DuckDB puts line ends between the rows and the suffix after them, even if there are none.
      const frame = top && `, PREFIX ${literal(top)}, SUFFIX ${literal(lineEnd)}`;
      const plain = await copyToFile(
        query,
        context,
        'txt',
        `FORMAT csv, HEADER false, COMPRESSION none, NEW_LINE ${literal(lineEnd)}, ${dialect}${frame}`,
      );
      if (plain.rows === 0) await writeFile(plain.path, top);
      if (charset.isUtf8 && !isGzip) return plain;

      const path = context.newFile(isGzip ? 'gz' : 'txt');
      await pipeline(
        [
          createReadStream(plain.path, { highWaterMark: PASS_BYTES, encoding: charset.isUtf8 ? undefined : 'utf8' }),
          ...(charset.isUtf8 ? [] : [iconv.encodeStream(charset.name)]),
          ...(isGzip ? [createGzip({ chunkSize: PASS_BYTES })] : []),
          createWriteStream(path),
        ],
        { signal },
      );
      await rm(plain.path);
      return { path, rows: plain.rows };
    },
  };
}
