import { type Column, repeatedName, STRING, sameName } from '../../../workflows/definition/column-types.js';
import type { FileReading } from '../../../workflows/definition/connectors/file-reading.js';
import { PermanentError } from '../../../workflows/definition/errors.js';
import { textChunks } from '../../rows/text/chunks.js';
import { jsonLayout } from '../../rows/text/json-lines.js';
import { positionalLayout, type TextInput, type TextLayout, textField } from '../../rows/text/layout.js';
import { type Dialect, LF, Scanner } from '../../rows/text/scanner.js';
import { segments } from '../../rows/text/segments.js';
import type { Entry, Store } from '../../stores/store.js';
import type { FileFormat, Piece } from './format.js';

const BOM = Buffer.from('\ufeff');

/** What stands above a file's first row. */
interface Head {
  /** The header's names; without a header, the first record's fields. */
  readonly fields: readonly string[] | undefined;
  readonly offset: number;
  readonly line: number;
}

export function textFormat(store: Store, options: FileReading): FileFormat {
  const { format, delimiter = ',', quote = '"', nullValue = '', skip = 0, header = true } = options;
  const dialect: Dialect =
    format === 'csv' ? { delimiter, quote: quote === 'none' ? undefined : quote, nullValue } : {};
  const hasHeader = format === 'csv' && header;

  async function readHead(file: Entry): Promise<Head> {
    const scanner = new Scanner(dialect);
    let bytes = Buffer.alloc(0);
    for await (const more of store.read(file.path, { version: file.version })) {
      bytes = Buffer.concat([bytes, more]);
      const whole = bytes.length >= file.size ? Buffer.concat([bytes, Buffer.of(LF)]) : bytes;
      let [offset, line] = [bytes.subarray(0, BOM.length).equals(BOM) ? BOM.length : 0, 1];
      for (; line <= skip && whole.includes(LF, offset); line++) offset = whole.indexOf(LF, offset) + 1;
      for (let end = scanner.scan(whole, offset); end !== -1 && line > skip; end = scanner.scan(whole, offset)) {
        const fields = scanner.texts(whole);
        const isBlank = fields.length === 1 && fields[0]?.trim() === '';
        if (!isBlank && !hasHeader) return { fields, offset, line };
        [offset, line] = [Math.min(end, file.size), line + scanner.lines];
        if (!isBlank) return { fields: fields.map((name) => name.trim()), offset, line };
        if (end > file.size) break;
      }
    }
    return { fields: undefined, offset: file.size, line: 1 };
  }

  function layoutOf(file: Entry, head: Head, columns: readonly Column[]): TextLayout {
    if (format === 'jsonl') return jsonLayout(columns);
    const names = head.fields;
    if (!hasHeader || !names) return positionalLayout(dialect, columns.length);
    const url = store.url(file.path);
    if (!options.columns && names.length > columns.length) {
      throw new PermanentError(
        `${url} has more columns than the first file: ${names.join(', ')}. List the ones to load under columns.`,
      );
    }
    const values = columns.map(({ name }) => {
      const index = names.findIndex((candidate) => sameName(candidate, name));
      if (index === -1)
        throw new PermanentError(`The header of ${url} has no column ${name}. It has ${names.join(', ')}.`);
      return textField(index);
    });
    return { dialect, fieldCount: names.length, values };
  }

  async function open({ file, range }: Piece, columns: readonly Column[]): Promise<TextInput> {
    const head = await readHead(file);
    const { start, end, line } = range ?? { start: head.offset, end: file.size, line: head.line };
    const bytes = store.read(file.path, { range: { start, end }, version: file.version });
    return { name: store.url(file.path), bytes, offset: start, line, layout: layoutOf(file, head, columns) };
  }

  return {
    async columns(files) {
      if (options.columns) return options.columns;
      if (format === 'lines') return [{ name: 'line', type: STRING }];
      if (format === 'jsonl')
        throw new PermanentError('JSON lines have no header: list the keys to load under columns.');
      for (const file of files) {
        const { fields } = await readHead(file);
        const repeated = hasHeader && fields && repeatedName(fields);
        if (repeated) throw new PermanentError(`The header of ${store.url(file.path)} names ${repeated} twice.`);
        if (fields)
          return fields.map((name, index) => ({ name: hasHeader ? name : `column${index + 1}`, type: STRING }));
      }
      return [];
    },
    async split(file, bytes, columns) {
      if (!store.isLocal || file.size < 1.5 * bytes) return [{ file }];
      const size = file.size / Math.round(file.size / bytes);
      const ranges: { start: number; end: number; line: number }[] = [];
      for await (const { offset, length, line } of segments(await open({ file }, columns))) {
        const last = ranges.at(-1);
        const end = Math.min(offset + length, file.size);
        if (last && offset < ranges.length * size) last.end = end;
        else ranges.push({ start: offset, end, line });
      }
      return ranges.map((range) => ({ file, range }));
    },
    read(pieces, columns, context) {
      async function* inputs(): AsyncGenerator<TextInput> {
        for (const piece of pieces) yield await open(piece, columns);
      }
      return textChunks(inputs(), context);
    },
  };
}
