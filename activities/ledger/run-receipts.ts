/** runs/<job>/<time>.<outcome>.<variant>.<run>: how each run ended. They outlast Temporal's retention. */
import type { HeadSpec, StepReport } from '../../workflows/definition/contract.js';
import type { Window } from '../../workflows/definition/times.js';
import { digest } from '../digest.js';
import { filePaths, readDocument, writeDocument } from '../stores/files.js';
import { baseName, isHidden, join } from '../stores/store.js';
import type { State } from './state.js';

const REDATED = 'redated';

export interface RunReceipt {
  readonly run: string;
  readonly time: string;
  readonly succeeded: boolean;
  readonly steps: Readonly<Record<string, StepReport>>;
}

/** What a receipt's name tells, without reading it. */
export interface RunEntry {
  readonly path: string;
  readonly time: number;
  readonly succeeded: boolean;
  readonly variant: string;
}

/** Tells runs with different `--param` values apart. `head` is as sealed, so that no secret is hashed in the clear. */
export function variantOf({ overridden, params, isRedated }: HeadSpec): string {
  return (isRedated ? REDATED : '') + digest(overridden.map((name) => [name, params[name]]));
}

export const loadedOwnDate = ({ variant }: RunEntry): boolean => !variant.startsWith(REDATED);

/** The entries of each window. Both lists are in order of time. */
export function byWindow<Entry extends { readonly time: number }>(
  windows: readonly Window[],
  entries: readonly Entry[],
): Entry[][] {
  let next = 0;
  return windows.map(({ start, end }) => {
    while ((entries[next]?.time ?? Infinity) < start) next++;
    const first = next;
    while ((entries[next]?.time ?? Infinity) < end) next++;
    return entries.slice(first, next);
  });
}

export class RunReceipts {
  readonly #folder: string;

  constructor(
    private readonly state: State,
    job: string,
  ) {
    this.#folder = join(state.root, 'runs', digest(job));
  }

  record(receipt: RunReceipt, variant: string): Promise<void> {
    const name = [
      Date.parse(receipt.time),
      receipt.succeeded ? 'success' : 'failure',
      variant,
      digest(receipt.run),
    ].join('.');
    return writeDocument(this.state.store, join(this.#folder, name), receipt);
  }

  /** In order of time. */
  async entries(): Promise<RunEntry[]> {
    const entries = (await filePaths(this.state.store, this.#folder))
      .filter((path) => !isHidden(path))
      .map((path) => {
        const [time, outcome, variant = ''] = baseName(path).split('.');
        return { path, time: Number(time), succeeded: outcome === 'success', variant };
      });
    return entries.sort((a, b) => a.time - b.time);
  }

  read({ path }: RunEntry): Promise<RunReceipt | undefined> {
    return readDocument<RunReceipt>(this.state.store, path);
  }
}
