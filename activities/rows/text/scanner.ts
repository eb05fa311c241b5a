/**
 * Finds records and fields in UTF-8 bytes. It is the reference for what a file means: DuckDB parses only the stretches
 * on which the two are known to agree.
 */

export interface Dialect {
  /** Absent, each line is one field. */
  readonly delimiter?: string | undefined;
  readonly quote?: string | undefined;
  /** The unquoted text that means NULL. Absent, nothing does. */
  readonly nullValue?: string | undefined;
  /** An empty line is a record, as it is in a script's or a database's output of one column. */
  readonly keepsBlankLines?: boolean | undefined;
}

export const LF = 0x0a;
export const CR = 0x0d;
const SPACE = 0x20;
const NONE = -1;

/** What `survey` saw of the whole records at the start of a buffer. */
export interface Survey {
  readonly length: number;
  readonly lines: number;
  readonly records: number;
  readonly crlfRecords: number;
  /** False where DuckDB might read the bytes differently without failing. */
  readonly isRegular: boolean;
}

export class Scanner {
  /** Of the record last scanned: each field's start and end, inside its quotes, and whether it had any. */
  readonly starts: number[] = [];
  readonly ends: number[] = [];
  readonly quoted: boolean[] = [];
  fieldCount: number = 0;
  lines: number = 0;
  /** Text follows a closing quote. */
  hasStrayText: boolean = false;
  /** Spaces stand outside a field's quotes. */
  hasPadding: boolean = false;

  readonly #delimiter: Buffer;
  readonly #quote: number;

  constructor(dialect: Dialect) {
    this.#delimiter = Buffer.from(dialect.delimiter ?? '');
    this.#quote = dialect.quote?.charCodeAt(0) ?? NONE;
  }

  /** Scans the record at `start` and gives the offset after its line end, or -1 if the buffer ends first. */
  scan(bytes: Buffer, start: number): number {
    const quote = this.#quote;
    const delimiterStart = this.#delimiter[0] ?? NONE;
    const limit = bytes.length;
    this.fieldCount = 0;
    this.lines = 1;
    this.hasStrayText = this.hasPadding = false;
    let at = start;
    for (;;) {
      let fieldStart = at;
      let closingQuote = NONE;
      while (bytes[at] === SPACE && delimiterStart !== SPACE) at++;
      // Only a quote at the start of a field opens it: the one in `5" nail` is text.
      if (bytes[at] === quote) {
        this.hasPadding ||= at > fieldStart;
        fieldStart = ++at;
        for (; at < limit; at++) {
          const byte = bytes[at];
          if (byte === LF) this.lines++;
          else if (byte === quote && bytes[++at] !== quote) break;
        }
        closingQuote = at - 1;
      }
      for (; at < limit; at++) {
        const byte = bytes[at];
        if (byte === LF || (byte === delimiterStart && this.#isDelimiterAt(bytes, at))) break;
      }
      if (at >= limit) return NONE;
      const isLast = bytes[at] === LF;
      const end = isLast && at > fieldStart && bytes[at - 1] === CR ? at - 1 : at;
      for (let after = closingQuote + 1; closingQuote !== NONE && after < end; after++) {
        if (bytes[after] === SPACE) this.hasPadding = true;
        else this.hasStrayText = true;
      }
      this.starts[this.fieldCount] = fieldStart;
      this.ends[this.fieldCount] = closingQuote === NONE ? end : closingQuote;
      this.quoted[this.fieldCount++] = closingQuote !== NONE;
      if (isLast) return at + 1;
      at += this.#delimiter.length;
    }
  }

  /** Counts whole records at the speed of a search for line feeds: only a line that needs it is scanned by field. */
  survey(bytes: Buffer, expectedFields: number): Survey {
    const delimiterEnd = this.#delimiter.at(-1);
    const find = (byte: number, from: number): number => {
      const found = byte === NONE ? NONE : bytes.indexOf(byte, from);
      return found === NONE ? bytes.length : found;
    };
    let [at, lines, records, crlfRecords, isRegular] = [0, 0, 0, 0, true];
    let nextQuote = find(this.#quote, 0);
    for (let lineFeed = bytes.indexOf(LF); lineFeed !== NONE; lineFeed = bytes.indexOf(LF, at)) {
      const lineEnd = bytes[lineFeed - 1] === CR ? lineFeed - 1 : lineFeed;
      // DuckDB accepts a surplus field if it is empty, so such a line has its fields counted here.
      if (nextQuote < lineFeed || bytes[lineEnd - 1] === delimiterEnd) {
        const end = this.scan(bytes, at);
        if (end === NONE) break;
        isRegular &&= this.fieldCount === expectedFields && !this.hasPadding && !this.hasStrayText;
        lines += this.lines;
        at = end;
        if (nextQuote < at) nextQuote = bytes[at] === this.#quote ? at : find(this.#quote, at);
      } else {
        isRegular &&= lineEnd > at;
        lines++;
        at = lineFeed + 1;
      }
      records++;
      if (bytes[at - 2] === CR) crlfRecords++;
    }
    return { length: at, lines, records, crlfRecords, isRegular };
  }

  /** The fields of the record last scanned, as text. For headers, not for rows. */
  texts(bytes: Buffer): string[] {
    const quote = String.fromCharCode(this.#quote);
    return Array.from({ length: this.fieldCount }, (_, field) => {
      const text = bytes.toString('utf8', this.starts[field], this.ends[field]);
      return this.quoted[field] ? text.replaceAll(quote + quote, quote) : text;
    });
  }

  #isDelimiterAt(bytes: Buffer, at: number): boolean {
    const delimiter = this.#delimiter;
    for (let index = 1; index < delimiter.length; index++) if (bytes[at + index] !== delimiter[index]) return false;
    return true;
  }
}
