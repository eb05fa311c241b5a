import { open } from 'node:fs/promises';
import type { ByteRange } from './store.js';

const READ_BYTES = 2 * 2 ** 20;

/**
 * A local file's bytes, up to the end of the range or of the file. Fresh memory for every read costs as much as the
 * reading, so two buffers take turns: each is overwritten once the next has been asked for.
 */
export async function* readInPlace(
  path: string,
  { start, end }: ByteRange,
  firstBytes: number = READ_BYTES,
): AsyncGenerator<Buffer> {
  const file = await open(path);
  const memories: Buffer[] = [];
  const read = async (turn: number, at: number): Promise<Buffer> => {
    if (at >= end) return Buffer.alloc(0);
    const memory = memories[turn % 2] ?? Buffer.allocUnsafe(Math.min(READ_BYTES, end - at));
    memories[turn % 2] = memory;
    const { bytesRead } = await file.read(memory, 0, Math.min(turn === 0 ? firstBytes : READ_BYTES, end - at), at);
    return memory.subarray(0, bytesRead);
  };
  try {
    let bytes = await read(0, start);
    for (let turn = 1, at = start; bytes.length > 0; turn++) {
      at += bytes.length;
      const following = read(turn, at);
      // It is awaited below, unless the reader has had enough.
      following.catch(() => {});
      yield bytes;
      bytes = await following;
    }
  } finally {
    await file.close();
  }
}
