/** The one way in for text: files, script output, database rows and messages. */
import { isUtf8 } from 'node:buffer';
import { appendFile, rm } from 'node:fs/promises';
import { STRING } from '../../../workflows/definition/column-types.js';
import { sum } from '../../../workflows/definition/units.js';
import type { Context } from '../../context.js';
import type { Chunk } from '../chunk.js';
import { inspectText, type StoredSegment } from './inspect.js';
import type { TextInput, TextLayout } from './layout.js';
import { selectRecords, UNUSED_DELIMITER } from './read-csv.js';
import { type Segment, segments } from './segments.js';

export const CHUNK_BYTES = 64 * 2 ** 20;

const BOM = Buffer.from('\ufeff');

interface Draft {
  readonly path: string;
  readonly layout: TextLayout;
  readonly layoutKey: string;
  readonly segments: StoredSegment[];
  bytes: number;
}

/** DuckDB drops a byte-order mark from any file, checks only the fields that are used, and always splits lines. */
function suitsDuckDb({ bytes, isRegular }: Segment, layout: TextLayout): boolean {
  const wouldSplit = layout.dialect.delimiter === undefined && bytes.includes(UNUSED_DELIMITER);
  return isRegular && !wouldSplit && !bytes.subarray(0, BOM.length).equals(BOM) && isUtf8(bytes);
}

function toChunk({ path, layout, segments: stored }: Draft): Chunk {
  const rows = sum(stored, (segment) => segment.records);
  const crlfRows = sum(stored, (segment) => segment.crlfRecords);
  const isQuick = stored.every((segment) => segment.isRegular) && (crlfRows === 0 || crlfRows === rows);
  const file = { path, dialect: layout.dialect, lineEnd: crlfRows ? '\\r\\n' : '\\n' } as const;
  return {
    fields: layout.values.map(() => STRING),
    hasProblemColumn: layout.problem !== undefined,
    quick: isQuick
      ? { select: selectRecords(layout, { ...file, isNumbered: false, longestRecord: 0 }), rows }
      : undefined,
    inspect: () => inspectText(path, `${path}.numbered`, stored, layout),
  };
}

async function* drafts(
  inputs: AsyncIterable<TextInput> | Iterable<TextInput>,
  context: Context,
  chunkBytes: number,
): AsyncGenerator<Draft> {
  let draft: Draft | undefined;
  for await (const input of inputs) {
    const { layout } = input;
    const layoutKey = JSON.stringify(layout);
    for await (const segment of segments(input)) {
      context.signal.throwIfAborted();
      if (draft && (draft.bytes >= 1.5 * chunkBytes || draft.layoutKey !== layoutKey)) {
        yield draft;
        draft = undefined;
      }
      draft ??= { path: await context.scratch('chunk'), layout, layoutKey, segments: [], bytes: 0 };
      const { bytes, ...stored } = segment;
      await appendFile(draft.path, bytes);
      draft.segments.push({ ...stored, isRegular: suitsDuckDb(segment, layout) });
      draft.bytes += bytes.length;
    }
  }
  if (draft) yield draft;
}

/** Gathers inputs into chunks. The next chunk is read while the caller works on this one. */
export async function* textChunks(
  inputs: AsyncIterable<TextInput> | Iterable<TextInput>,
  context: Context,
  chunkBytes: number = CHUNK_BYTES,
): AsyncGenerator<Chunk> {
  const source = drafts(inputs, context, chunkBytes);
  try {
    for (let next = await source.next(); !next.done; ) {
      const { path } = next.value;
      const following = source.next();
      // It is awaited below; until then its failure must not count as unhandled.
      following.catch(() => {});
      yield toChunk(next.value);
      await Promise.all([rm(path), rm(`${path}.numbered`, { force: true })]);
      next = await following;
    }
  } finally {
    // Not awaited: a read that is under way ends only when the attempt closes its source.
    source.return(undefined).catch(() => {});
  }
}
