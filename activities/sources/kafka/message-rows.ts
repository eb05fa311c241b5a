/** Each message is one row or one reject. */
import { isUtf8 } from 'node:buffer';
import { Readable } from 'node:stream';
import { isInteger, STRING } from '../../../workflows/definition/column-types.js';
import type { SourceOptions } from '../../../workflows/definition/connectors/index.js';
import { counted } from '../../../workflows/definition/units.js';
import type { Context } from '../../context.js';
import type { Chunk, Origin, Reject } from '../../rows/chunk.js';
import { rejectsChunk } from '../../rows/rejects-chunk.js';
import { textChunks } from '../../rows/text/chunks.js';
import { jsonLayout } from '../../rows/text/json-lines.js';
import { positionalLayout, type TextLayout, textField } from '../../rows/text/layout.js';
import { LF, Scanner } from '../../rows/text/scanner.js';
import type { Batch, Message } from './record-batches.js';
import { RECORD_DIALECT, RecordWriter } from './records.js';

/** A group of messages is in memory until its chunk is used up, so that a reject can show its message. */
const GROUP = { bytes: 16 * 2 ** 20, messages: 200_000 };

type Options = SourceOptions<'kafka'>;
type MessageColumn = NonNullable<Options['columns']>[number];

/** Writes the fields of a message's value, or gives the reason why it has none. */
type ValueWriter = (message: Message, out: RecordWriter) => string | undefined;

export const columnsOf = ({ columns }: Options): MessageColumn[] => columns ?? [{ name: 'line', type: STRING }];

const valueColumns = (options: Options): MessageColumn[] => columnsOf(options).filter(({ metadata }) => !metadata);

/** A record has the fields of the value, and then one for each column of metadata. */
function layoutOf(options: Options): TextLayout {
  const own = valueColumns(options);
  const value = options.format.startsWith('json') ? jsonLayout(own) : positionalLayout(RECORD_DIALECT, own.length);
  let { fieldCount } = value;
  const values = columnsOf(options).map((column) => {
    if (!column.metadata) return value.values[own.findIndex(({ name }) => name === column.name)] as string;
    const field = textField(fieldCount++);
    if (column.metadata !== 'timestamp' || isInteger(column.type)) return field;
    const instant = `make_timestamptz(${field}::BIGINT * 1000)`;
    const cast = { timestamptz: '', date: '::DATE' }[column.type.kind as string] ?? '::TIMESTAMP';
    return `TRY(${instant}${cast}::VARCHAR)`;
  });
  return { ...value, dialect: RECORD_DIALECT, fieldCount, values };
}

function csvWriter(options: Options): ValueWriter {
  const quote = options.quote === 'none' ? undefined : options.quote;
  const scanner = new Scanner({ delimiter: options.delimiter, quote });
  const [nullValue, lineFeed] = [Buffer.from(options.nullValue), Buffer.of(LF)];
  const expected = valueColumns(options).length;
  return ({ bytes, start, end }, out) => {
    const value = bytes.subarray(start, end);
    const record = value.at(-1) === LF ? value : Buffer.concat([value, lineFeed]);
    const scanned = scanner.scan(record, 0);
    if (scanned < 0) return 'The message opens a quote that is never closed.';
    if (scanned < record.length) return 'The message has a line end outside quotes, but must be one record.';
    if (scanner.hasStrayText)
      return 'Text follows a closing quote. Double the quotes inside a field, or set quote: none.';
    if (scanner.fieldCount !== expected) {
      return `The message has ${counted(scanner.fieldCount, 'field')} where ${expected} are expected.`;
    }
    for (let field = 0; field < expected; field++) {
      const [from, to] = [scanner.starts[field] as number, scanner.ends[field] as number];
      if (scanner.quoted[field]) out.text(record, from, to, quote?.charCodeAt(0));
      else if (to - from === nullValue.length && nullValue.compare(record, from, to) === 0) out.plain();
      else out.text(record, from, to);
    }
    return undefined;
  };
}

const wholeValue: ValueWriter = ({ bytes, start, end }, out) => void out.text(bytes, start, end);

function originOf(topic: string, { partition, offset, bytes, start, end }: Message): Origin {
  const value = bytes.subarray(start, end);
  return {
    file: `${topic} partition ${partition} offset ${offset}`,
    line: null,
    offset,
    length: value.length,
    data: value.toString(),
    raw: isUtf8(value) ? undefined : Buffer.concat([value, Buffer.of(LF)]).toString('base64'),
  };
}

async function* groupChunks(messages: readonly Message[], options: Options, context: Context): AsyncGenerator<Chunk> {
  const writeValue = options.format === 'csv' ? csvWriter(options) : wholeValue;
  const metadata = columnsOf(options).flatMap((column) => column.metadata ?? []);
  const out = new RecordWriter();
  const rejects: Reject[] = [];
  // A message that is left out shares its start with the next, so the last with a given start is the record there.
  const starts = messages.map((message) => {
    const start = out.length;
    const reason = writeValue(message, out);
    if (reason !== undefined) {
      rejects.push({ ...originOf(options.topic, message), column: null, reason });
      return start;
    }
    const { bytes, keyStart, keyLength } = message;
    for (const name of metadata) {
      if (name !== 'key') out.plain(message[name] < 0 ? undefined : message[name]);
      else if (keyLength < 0) out.plain();
      else out.text(bytes, keyStart, keyStart + keyLength);
    }
    out.endRecord();
    return start;
  });
  if (rejects.length > 0) yield rejectsChunk(columnsOf(options).length, rejects);

  const layout = layoutOf(options);
  const input = { name: options.topic, bytes: Readable.from(out.bytes), offset: 0, line: 1, layout };
  for await (const chunk of textChunks([input], context)) {
    yield {
      ...chunk,
      async inspect() {
        const inspection = await chunk.inspect();
        const byStart = new Map(starts.map((start, index) => [start, messages[index]]));
        const locate = (record?: Partial<Origin>): Origin =>
          originOf(options.topic, byStart.get(record?.offset ?? -1) as Message);
        // The records are well formed, so that is all that can be wrong with one.
        const reason = 'The message is not valid UTF-8.';
        return {
          ...inspection,
          rejects: Array.from(inspection.rejects, (record) => ({ ...locate(record), column: null, reason })),
          locate: (row) => locate(inspection.locate?.(row)),
        };
      },
    };
  }
}

export async function* messageChunks(
  batches: AsyncIterable<Batch>,
  options: Options,
  context: Context,
): AsyncGenerator<Chunk> {
  let group: Message[] = [];
  let bytes = 0;
  for await (const batch of batches) {
    for (const message of batch.messages) group.push(message);
    bytes += batch.bytes;
    if (bytes < GROUP.bytes && group.length < GROUP.messages) continue;
    yield* groupChunks(group, options, context);
    [group, bytes] = [[], 0];
  }
  if (group.length > 0) yield* groupChunks(group, options, context);
}
