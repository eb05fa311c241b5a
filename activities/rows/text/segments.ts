import { PermanentError } from '../../../workflows/definition/errors.js';
import type { TextInput } from './layout.js';
import { LF, Scanner, type Survey } from './scanner.js';

export const MAX_RECORD_BYTES = 64 * 2 ** 20;
const SEGMENT_BYTES = 2 * 2 ** 20;

/** Whole records, a few megabytes of them. */
export interface Segment extends Survey {
  readonly bytes: Buffer;
  readonly name: string;
  readonly offset: number;
  readonly line: number;
  /** The input ended without a line feed, and one was added. */
  readonly isPadded: boolean;
}

/** Cuts a stream of bytes at the ends of records. */
export async function* segments(input: TextInput): AsyncGenerator<Segment> {
  const { name, layout } = input;
  const scanner = new Scanner(layout.dialect);
  let { offset, line } = input;
  let pending: Buffer[] = [];
  let pendingBytes = 0;

  const cut = (isPadded: boolean): Segment => {
    const bytes = pending.length === 1 ? (pending[0] as Buffer) : Buffer.concat(pending);
    const survey = scanner.survey(bytes, layout.fieldCount);
    const segment = { ...survey, bytes: bytes.subarray(0, survey.length), name, offset, line, isPadded };
    pendingBytes = bytes.length - survey.length;
    pending = pendingBytes > 0 ? [bytes.subarray(survey.length)] : [];
    offset += survey.length;
    line += survey.lines;
    return segment;
  };

  let wanted = SEGMENT_BYTES;
  for await (const bytes of input.bytes) {
    pending.push(bytes);
    pendingBytes += bytes.length;
    if (pendingBytes < wanted) continue;
    const segment = cut(false);
    if (segment.length > 0) yield segment;
    if (pendingBytes > MAX_RECORD_BYTES) {
      throw new PermanentError(
        `${name} line ${line} is longer than the limit of 64 MB. Look there for a quote that is never closed, or set quote: none.`,
      );
    }
    wanted = Math.min(SEGMENT_BYTES + 2 * pendingBytes, MAX_RECORD_BYTES + 1);
  }
  if (pendingBytes === 0) return;
  const isPadded = pending.findLast((bytes) => bytes.length > 0)?.at(-1) !== LF;
  if (isPadded) pending.push(Buffer.of(LF));
  const last = cut(isPadded);
  if (pendingBytes > 0) {
    throw new PermanentError(`${name} line ${line} opens a quote that is never closed. Close it, or set quote: none.`);
  }
  yield last;
}
