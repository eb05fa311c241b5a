import { isUtf8 } from 'node:buffer';
import { open, readFile } from 'node:fs/promises';
import { counted } from '../../../workflows/definition/units.js';
import type { Inspection, Origin, Reject } from '../chunk.js';
import type { TextLayout } from './layout.js';
import { selectRecords } from './read-csv.js';
import { LF, Scanner } from './scanner.js';
import type { Segment } from './segments.js';

const QUOTE = 0x22;
const COMMA = 0x2c;

/** A segment whose bytes are now in the chunk's scratch file. */
export type StoredSegment = Omit<Segment, 'bytes'>;

/** Where each record of a chunk stands. Typed arrays, since a chunk can hold millions. */
class Positions {
  readonly #starts: Uint32Array;
  readonly #lines: Float64Array;
  readonly #segments: Uint32Array;
  #count: number = 0;

  constructor(
    private readonly bytes: Buffer,
    private readonly segments: readonly (StoredSegment & { readonly start: number })[],
  ) {
    const records = segments.reduce((total, segment) => total + segment.records, 0);
    this.#starts = new Uint32Array(records + 1).fill(bytes.length);
    this.#lines = new Float64Array(records);
    this.#segments = new Uint32Array(records);
  }

  add(segment: number, start: number, line: number): number {
    this.#starts[this.#count] = start;
    this.#lines[this.#count] = line;
    this.#segments[this.#count] = segment;
    return this.#count++;
  }

  origin(record: number): Origin {
    const segment = this.segments[this.#segments[record] as number] as StoredSegment & { start: number };
    const [start = 0, next = 0] = this.#starts.subarray(record, record + 2);
    const isPadded = segment.isPadded && next === segment.start + segment.length;
    const raw = this.bytes.subarray(start, isPadded ? next - 1 : next);
    const data = raw.toString().replace(/\r?\n$/, '');
    return {
      file: segment.name,
      line: this.#lines[record] as number,
      offset: segment.offset + start - segment.start,
      length: raw.length,
      data,
      raw: raw.equals(Buffer.from(`${data}\n`)) ? undefined : raw.toString('base64'),
    };
  }
}

function isBlank(bytes: Buffer, scanner: Scanner, layout: TextLayout): boolean {
  if (scanner.fieldCount > 1 || scanner.quoted[0] || layout.dialect.keepsBlankLines) return false;
  const [start, end] = [scanner.starts[0], scanner.ends[0]];
  return start === end || (layout.fieldCount > 1 && bytes.toString('latin1', start, end).trim() === '');
}

function flawOf(record: Buffer | undefined, scanner: Scanner, layout: TextLayout): string | undefined {
  if (record && !isUtf8(record)) return 'The line is not valid UTF-8. Set encoding to what the file uses, such as gbk.';
  if (scanner.hasStrayText)
    return 'Text follows a closing quote. Double the quotes inside a field, or set quote: none.';
  if (scanner.fieldCount === layout.fieldCount) return undefined;
  return `The line has ${counted(scanner.fieldCount, 'field')} where ${layout.fieldCount} are expected.`;
}

/** Writes the scanned record as plain CSV with every value quoted, and gives the offset after it. */
function rewrite(
  bytes: Buffer,
  scanner: Scanner,
  quote: number,
  nullValue: Buffer | undefined,
  out: Buffer,
  from: number,
): number {
  let to = from;
  for (let field = 0; field < scanner.fieldCount; field++) {
    const start = scanner.starts[field] as number;
    const end = scanner.ends[field] as number;
    const isQuoted = scanner.quoted[field];
    out[to++] = COMMA;
    if (!isQuoted && end - start === nullValue?.length && nullValue.compare(bytes, start, end) === 0) continue;
    out[to++] = QUOTE;
    for (let at = start; at < end; at++) {
      const byte = bytes[at] as number;
      if (byte === quote && isQuoted) at++;
      if (byte === QUOTE) out[to++] = QUOTE;
      out[to++] = byte;
    }
    out[to++] = QUOTE;
  }
  out[to++] = LF;
  return to;
}

/** Reads a chunk record by record: malformed records become rejects, and the rest are rewritten, numbered, for DuckDB. */
export async function inspectText(
  path: string,
  numberedPath: string,
  stored: readonly StoredSegment[],
  layout: TextLayout,
): Promise<Inspection> {
  const chunk = await readFile(path);
  let position = 0;
  const segments = stored.map((segment) => {
    position += segment.length;
    return { ...segment, start: position - segment.length };
  });
  const positions = new Positions(chunk, segments);
  const scanner = new Scanner(layout.dialect);
  const quote = layout.dialect.quote?.charCodeAt(0) ?? -1;
  const nullValue = layout.dialect.nullValue === undefined ? undefined : Buffer.from(layout.dialect.nullValue);
  const flaws = { records: [] as number[], reasons: [] as string[] };
  const reasons = new Map<string, string>();
  let [rows, longestRecord] = [0, 0];
  const numbered = await open(numberedPath, 'w');
  try {
    for (const [index, segment] of segments.entries()) {
      const bytes = chunk.subarray(segment.start, segment.start + segment.length);
      const isValid = isUtf8(bytes);
      const out = Buffer.allocUnsafe(3 * bytes.length + 16 * segment.records);
      let [filled, line] = [0, segment.line];
      for (let start = 0, end = 0; start < bytes.length; start = end, line += scanner.lines) {
        end = scanner.scan(bytes, start);
        const record = positions.add(index, segment.start + start, line);
        if (isBlank(bytes, scanner, layout)) continue;
        const flaw = flawOf(isValid ? undefined : bytes.subarray(start, end), scanner, layout);
        if (flaw !== undefined) {
          if (!reasons.has(flaw)) reasons.set(flaw, flaw);
          flaws.records.push(record);
          flaws.reasons.push(reasons.get(flaw) as string);
          continue;
        }
        const recordEnd = rewrite(
          bytes,
          scanner,
          quote,
          nullValue,
          out,
          filled + out.write(String(record), filled, 'latin1'),
        );
        longestRecord = Math.max(longestRecord, recordEnd - filled);
        filled = recordEnd;
        rows++;
      }
      await numbered.writeFile(out.subarray(0, filled));
    }
  } finally {
    await numbered.close();
  }
  function* rejects(): Generator<Reject> {
    for (const [index, record] of flaws.records.entries()) {
      yield { ...positions.origin(record), column: null, reason: flaws.reasons[index] as string };
    }
  }
  const dialect = { delimiter: ',', quote: '"', nullValue: '' };
  return {
    select: selectRecords(layout, { path: numberedPath, dialect, lineEnd: '\\n', isNumbered: true, longestRecord }),
    rows,
    rejects: rejects(),
    locate: (row) => positions.origin(row),
    locatesData: true,
  };
}
