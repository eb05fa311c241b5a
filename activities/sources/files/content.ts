/** The hash by which memory knows what a file holds, once it is decompressed. */
import { createHash } from 'node:crypto';

/** It tells files apart and guards against nobody, so the quickest hash that is long enough will do. */
const ALGORITHM = 'sha1';

/** Passes bytes on, and gives their hash if they are read to the end. */
export async function* hashing(bytes: AsyncIterable<Buffer>, onEnd: (content: string) => void): AsyncGenerator<Buffer> {
  const hash = createHash(ALGORITHM);
  for await (const more of bytes) {
    hash.update(more);
    yield more;
  }
  onEnd(hash.digest('base64url'));
}

export async function hashOf(bytes: AsyncIterable<Buffer>, signal: AbortSignal): Promise<string> {
  const hash = createHash(ALGORITHM);
  for await (const more of bytes) {
    signal.throwIfAborted();
    hash.update(more);
  }
  return hash.digest('base64url');
}
