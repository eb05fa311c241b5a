import { crc32 } from 'node:zlib';
import { PermanentError } from '../../workflows/definition/errors.js';
import { sum } from '../../workflows/definition/units.js';
import type { ByteRange } from '../stores/store.js';

const LINE_FEED = 0x0a;

/** Part of a staged file that travels to the target as one. */
export interface Slice extends ByteRange {
  readonly rows: number;
  readonly checksum: number;
}

/** The most that one batch may hold. A file is cut only at line feeds, so each line must be one row. */
export interface BatchLimits {
  readonly rows?: number | undefined;
  readonly bytes?: number | undefined;
}

/** Checksums a file and, if it is past the limits, cuts it into batches, in one read. */
export async function slicesOf(
  bytes: AsyncIterable<Buffer>,
  { rows, size }: { readonly rows: number; readonly size: number },
  { rows: maxRows = Infinity, bytes: maxBytes = Infinity }: BatchLimits = {},
): Promise<Slice[]> {
  const slices: Slice[] = [];
  let current = { start: 0, end: 0, rows: 0, checksum: 0 };
  const extend = (part: Buffer): void => {
    current.end += part.length;
    current.checksum = crc32(part, current.checksum);
  };
  if (rows <= maxRows && size <= maxBytes) {
    for await (const read of bytes) extend(read);
    return [{ ...current, rows }];
  }
  let partialLine = Buffer.alloc(0);
  for await (const read of bytes) {
    const buffer = Buffer.concat([partialLine, read]);
    let [from, lineStart] = [0, 0];
    for (let found = buffer.indexOf(LINE_FEED); found !== -1; found = buffer.indexOf(LINE_FEED, lineStart)) {
      if (current.rows > 0 && (current.rows >= maxRows || current.end - current.start + found + 1 - from > maxBytes)) {
        extend(buffer.subarray(from, lineStart));
        slices.push(current);
        current = { start: current.end, end: current.end, rows: 0, checksum: 0 };
        from = lineStart;
      }
      current.rows++;
      lineStart = found + 1;
    }
    extend(buffer.subarray(from, lineStart));
    partialLine = buffer.subarray(lineStart);
  }
  slices.push(current);
  const lines = sum(slices, (slice) => slice.rows);
  if (lines === rows && partialLine.length === 0) return slices;
  throw new PermanentError(
    `${rows} rows were encoded as ${lines} lines. This is a fault in Loadline; please report it.`,
  );
}
