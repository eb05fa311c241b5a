import type { Counts, Run, Sealed, StepSpec, Target } from '../../workflows/definition/contract.js';
import type { Mode } from '../../workflows/definition/job.js';

export interface PinnedFile {
  readonly url: string;
  readonly size: number;
  readonly version: string;
}

/** What a load read, in terms that tell whether another load would read the same. */
export type Input =
  | { readonly kind: 'files'; readonly files: readonly PinnedFile[] }
  /** Positions are JSON. `from` is the last receipt's `to`, and absent the first time. */
  | { readonly kind: 'cursor'; readonly from?: unknown; readonly to: unknown }
  /** A source that cannot be pinned is known by the run's parameters and time. */
  | { readonly kind: 'unpinned'; readonly key: string };

interface DeliveryRecord {
  readonly delivery: string;
  /** Orders the receipts of one lock or cursor. */
  readonly sequence: number;
  readonly load: string;
  readonly run: Run;
  readonly target: Target;
  readonly mode: Mode;
  readonly input: Input;
  /** Names the cursor that the load moves, if it moves one. */
  readonly cursor?: string | undefined;
}

/** Durable before the target is touched. It holds enough for any later load to finish or withdraw the delivery. */
export interface Intent extends DeliveryRecord {
  readonly step: Sealed<StepSpec>;
  readonly payload: string;
}

/** Durable once the rows have landed. */
export interface Receipt extends DeliveryRecord {
  readonly job: string;
  readonly step: string;
  readonly counts: Counts;
  /** Of the rows in the target's format. */
  readonly bytes: number;
  readonly landedAt: string;
  /** The files that the delivery added to a folder. */
  readonly published?: readonly string[] | undefined;
}
