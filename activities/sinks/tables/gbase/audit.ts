/** Reads a file that GBase has loaded, to account for each of its lines. */
import type { DirectOptions } from '../../../../workflows/definition/connectors/gbase.js';
import { PermanentError } from '../../../../workflows/definition/errors.js';
import { CR, LF } from '../../../rows/text/scanner.js';
import { type DirectSource, quoteOf, widthsOf } from './direct-options.js';

export interface Audit {
  readonly records: number;
  /** GBase may count these as records, or pass over them. */
  readonly blanks: number;
}

/** Why GBase would load a line other than as it is written. `end` excludes the line feed. */
type Hazard = (bytes: Buffer, start: number, end: number) => string | undefined;

const MAX_LINE_BYTES = 64 * 2 ** 20;
const SPACE = 0x20;

function hazardOf(from: DirectSource, { crlf }: DirectOptions): Hazard {
  const width = widthsOf(from)?.reduce((total, next) => total + next);
  const quote = quoteOf(from)?.charCodeAt(0);
  const delimiter = Buffer.from(from.delimiter ?? ',');
  function hasInnerQuote(line: Buffer, mark: number): boolean {
    for (let at = line.indexOf(mark); at !== -1; at = line.indexOf(mark, at + 1)) {
      if (at > 0 && !line.subarray(0, at).subarray(-delimiter.length).equals(delimiter)) continue;
      at = line.indexOf(mark, at + 1);
      if (at === -1 || line[at + 1] === mark) return true;
    }
    return false;
  }
  return (bytes, start, end) => {
    if (width !== undefined) {
      for (let at = start + width; at < end; at++) {
        if (bytes[at] !== SPACE && bytes[at] !== CR)
          return `is longer than the ${width} bytes of its fields, and GBase dropped the rest. Mend the line or the widths`;
      }
    }
    if (!crlf && end > start && bytes[end - 1] === CR && end - start <= (width ?? Infinity))
      return 'ends in CR LF. Set direct: { crlf: true }';
    if (quote === undefined || !hasInnerQuote(bytes.subarray(start, end), quote)) return undefined;
    return 'has a quote or a line end inside quotes, which GBase does not read as csv does. Remove direct';
  };
}

/** `skipped` has the offset of each line that GBase skipped, and is given its number. */
export async function auditFile(
  file: { readonly url: string; readonly bytes: AsyncIterable<Buffer>; readonly skipped: Map<number, number | null> },
  from: DirectSource,
  direct: DirectOptions,
): Promise<Audit> {
  const hazard = hazardOf(from, direct);
  let [line, records, blanks, base] = [0, 0, 0, 0];
  let rest: Buffer = Buffer.alloc(0);
  const refuse = (why: string): PermanentError =>
    new PermanentError(`Line ${line} of ${file.url} ${why}. Nothing was published.`);

  function take(bytes: Buffer, start: number, end: number): void {
    if (++line <= (from.skip ?? 0)) return;
    if (end === start || (end === start + 1 && bytes[start] === CR)) blanks++;
    else records++;
    if (file.skipped.has(base + start)) return void file.skipped.set(base + start, line);
    const hasBom = line === 1 && bytes.toString('utf8', 0, 3) === '\ufeff';
    const why = hasBom ? 'starts with a byte order mark, which GBase took for data' : hazard(bytes, start, end);
    if (why) throw refuse(why);
  }

  for await (const more of file.bytes) {
    const bytes = Buffer.concat([rest, more]);
    let start = 0;
    for (let end = bytes.indexOf(LF, rest.length); end !== -1; end = bytes.indexOf(LF, start)) {
      take(bytes, start, end);
      start = end + 1;
    }
    [rest, base] = [bytes.subarray(start), base + start];
    if (rest.length > MAX_LINE_BYTES) throw refuse('is followed by one of more than 64 MB');
  }
  if (rest.length > 0) take(rest, 0, rest.length);
  return { records, blanks };
}
