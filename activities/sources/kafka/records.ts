/** Messages as plain CSV with every value quoted, so that each is one record whatever bytes it holds. */
import type { Dialect } from '../../rows/text/scanner.js';

const QUOTE = 0x22;
const COMMA = 0x2c;
const LF = 0x0a;

export const RECORD_DIALECT: Dialect = { delimiter: ',', quote: '"', nullValue: '', keepsBlankLines: true };

export class RecordWriter {
  #bytes: Buffer = Buffer.allocUnsafe(2 ** 16);
  length: number = 0;

  get bytes(): Buffer {
    return this.#bytes.subarray(0, this.length);
  }

  /** `doubled` is a byte that stands twice in the source for once in the value. */
  text(source: Buffer, start: number, end: number, doubled: number = -1): void {
    const bytes = this.#reserve(2 * (end - start) + 3);
    let to = this.length;
    bytes[to++] = QUOTE;
    for (let at = start; at < end; at++) {
      const byte = source[at] as number;
      if (byte === doubled) at++;
      if (byte === QUOTE) bytes[to++] = QUOTE;
      bytes[to++] = byte;
    }
    bytes[to++] = QUOTE;
    bytes[to++] = COMMA;
    this.length = to;
  }

  /** A number or, with none, NULL. */
  plain(value?: number): void {
    this.length += this.#reserve(32).write(`${value ?? ''},`, this.length, 'latin1');
  }

  endRecord(): void {
    this.#bytes[this.length - 1] = LF;
  }

  #reserve(count: number): Buffer {
    if (this.length + count > this.#bytes.length) {
      const grown = Buffer.allocUnsafe(2 * (this.length + count));
      this.#bytes.copy(grown, 0, 0, this.length);
      this.#bytes = grown;
    }
    return this.#bytes;
  }
}
