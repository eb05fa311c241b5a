import { CR, isSpace, LF, NONE } from './scanner.js';
import type { Transcript } from './transcript.js';

/** What was seen of the whole records at the start of a buffer. */
export interface Survey {
  readonly length: number;
  readonly lines: number;
  readonly records: number;
  /** The records that are not blank: each becomes a row or a reject. */
  readonly rows: number;
  readonly crlfRecords: number;
  /** False where DuckDB might read the bytes differently without failing. */
  readonly isRegular: boolean;
}

/** Reads one layout's records. Beside `survey`, all is about the record last scanned. */
export interface Parser {
  /** It is given the file's own bytes, not their UTF-8, and its transcript is decoded instead. */
  readonly readsOriginal: boolean;
  survey(bytes: Buffer): Survey;
  /** Gives the offset after the line end of the record at `start`, or -1 if the buffer ends first. */
  scan(bytes: Buffer, start: number): number;
  readonly lines: number;
  isBlank(bytes: Buffer): boolean;
  /** Why the record is no row. `mayBeUndecodable` asks for its encoding to be checked too. */
  flaw(bytes: Buffer, mayBeUndecodable: boolean): string | undefined;
  /** Only after `flaw` has found none. */
  transcribe(bytes: Buffer, transcript: Transcript): void;
}

export const EMPTY_ROW = 'Every field is empty. Set emptyRows: skip to pass over such rows, or keep to load them.';

export function isAllSpace(bytes: Buffer, start: number, end: number): boolean {
  for (let at = start; at < end; at++) if (!isSpace(bytes[at])) return false;
  return true;
}

export function spells(bytes: Buffer, start: number, end: number, text: Buffer | undefined): boolean {
  if (text === undefined || end - start !== text.length) return false;
  for (let at = start; at < end; at++) if (bytes[at] !== text[at - start]) return false;
  return true;
}

/** For formats that have a record on each line, and that DuckDB never reads as they are. */
export abstract class LineParser {
  readonly lines: number = 1;
  /** The line last scanned, without its line end. */
  protected start: number = 0;
  protected end: number = 0;

  abstract isBlank(bytes: Buffer): boolean;

  scan(bytes: Buffer, start: number): number {
    const lineFeed = bytes.indexOf(LF, start);
    if (lineFeed === NONE) return NONE;
    this.start = start;
    this.end = lineFeed > start && bytes[lineFeed - 1] === CR ? lineFeed - 1 : lineFeed;
    return lineFeed + 1;
  }

  survey(bytes: Buffer): Survey {
    let [length, records, rows] = [0, 0, 0];
    for (let end = this.scan(bytes, 0); end !== NONE; end = this.scan(bytes, end)) {
      length = end;
      records++;
      if (!this.isBlank(bytes)) rows++;
    }
    return { length, lines: records, records, rows, crlfRecords: 0, isRegular: false };
  }
}
