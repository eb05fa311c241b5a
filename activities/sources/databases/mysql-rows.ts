/** Turns MySQL's row packets straight into CSV. No row becomes an object or a string, and the server joins nothing. */
import { Readable } from 'node:stream';
import type { Connection } from 'mysql2';
import type { MysqlDatabase } from '../../databases/mysql.js';

const BLOCK_BYTES = 256 * 2 ** 10;
const [LF, CR, QUOTE, COMMA, BACKSLASH, LETTER_N] = [0x0a, 0x0d, 0x22, 0x2c, 0x5c, 0x4e];
const HEX = Buffer.from('0123456789abcdef');
const NEEDS_QUOTES = Uint8Array.from({ length: 256 }, (_, byte) => Number([LF, CR, QUOTE, COMMA].includes(byte)));

/** The parts of mysql2 that are used here and that it does not declare. */
interface Packet {
  readonly buffer: Buffer;
  offset: number;
  readonly end: number;
  isEOF(): boolean;
  /** Null for NULL. */
  readLengthCodedNumber(): number | null;
}

/** A command is a state machine: each state takes a packet and gives the state for the next. */
type State = (this: unknown, packet: Packet, connection: unknown) => unknown;

function writeQuoted(bytes: Buffer, start: number, end: number, out: Buffer, from: number): number {
  let to = from;
  out[to++] = QUOTE;
  for (let at = start; at < end; at++) {
    if (bytes[at] === QUOTE) out[to++] = QUOTE;
    out[to++] = bytes[at] as number;
  }
  out[to++] = QUOTE;
  return to;
}

/** Writes one row as a line, and gives the offset after it. No row takes more than four times its packet. */
function writeRow(packet: Packet, isBinary: readonly boolean[], out: Buffer, from: number): number {
  const bytes = packet.buffer;
  let to = from;
  for (let field = 0; field < isBinary.length; field++) {
    const length = packet.readLengthCodedNumber();
    const start = packet.offset;
    const end = start + (length ?? 0);
    if (length === null) {
      out[to++] = BACKSLASH;
      out[to++] = LETTER_N;
    } else if (isBinary[field]) {
      for (let at = start; at < end; at++) {
        out[to++] = HEX[(bytes[at] as number) >> 4] as number;
        out[to++] = HEX[(bytes[at] as number) & 15] as number;
      }
    } else {
      let needsQuotes = Number(length === 0 || (length === 2 && bytes[start] === BACKSLASH));
      for (let at = start; at < end; at++) {
        const byte = bytes[at] as number;
        needsQuotes |= NEEDS_QUOTES[byte] as number;
        out[to++] = byte;
      }
      if (needsQuotes) to = writeQuoted(bytes, start, end, out, to - length);
    }
    packet.offset = end;
    out[to++] = COMMA;
  }
  out[to - 1] = LF;
  return to;
}

/** Binary values are written in hexadecimal. */
export async function* mysqlCsv(
  database: MysqlDatabase,
  sql: string,
  isBinary: readonly boolean[],
): AsyncGenerator<Buffer> {
  const { connection } = database.connection as unknown as { connection: Connection };
  const blocks = new Readable({ objectMode: true, highWaterMark: 8, read: () => connection.resume() });
  let [block, filled] = [Buffer.allocUnsafe(BLOCK_BYTES), 0];
  const query = connection.query(sql, (error) => {
    if (error) return void blocks.destroy(error);
    blocks.push(block.subarray(0, filled));
    blocks.push(null);
  }) as unknown as { row: State };
  const ownRow = query.row;
  query.row = function row(packet, from) {
    if (packet.isEOF()) return ownRow.call(this, packet, from);
    const room = 4 * (packet.end - packet.offset);
    if (filled + room > block.length) {
      if (!blocks.push(block.subarray(0, filled))) connection.pause();
      [block, filled] = [Buffer.allocUnsafe(Math.max(BLOCK_BYTES, room)), 0];
    }
    filled = writeRow(packet, isBinary, block, filled);
    return row;
  };
  try {
    yield* blocks;
  } catch (error) {
    database.fail(error);
  }
}
