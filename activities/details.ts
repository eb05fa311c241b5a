/**
 * What a script, DuckDB or a server says of a failure may quote a row. Messages go to Temporal's history, logs and
 * alerts, so such text travels beside the error as its detail, and reaches only the state store or the terminal.
 */
import type { Run } from '../workflows/definition/contract.js';
import { digest } from './digest.js';
import { keptName } from './ledger/lifetime.js';
import { join, type Place } from './stores/store.js';

export interface Detail {
  /** Opens a sentence, as in "The end of its stderr is in …". */
  readonly title: string;
  readonly text: string;
}

/** Not a property of the error, which anything that prints or serialises it would show. */
const details = new WeakMap<Error, Detail>();

export function withDetail<Failure extends Error>(error: Failure, detail: Detail): Failure {
  details.set(error, detail);
  return error;
}

/** An error that rewords another keeps its detail by naming it as `cause`. */
export function detailOf(error: unknown): Detail | undefined {
  return error instanceof Error ? (details.get(error) ?? detailOf(error.cause)) : undefined;
}

/** Stores a detail beside the run's rejects, with which it expires, and gives its address. */
export async function storeDetail({ store, root }: Place, run: Run, text: string): Promise<string> {
  const path = join(root, 'rejects', digest(run.id), `${keptName(run.keep?.rejects)}.txt`);
  await store.write(path, Buffer.from(`${text}\n`));
  return store.url(path);
}
