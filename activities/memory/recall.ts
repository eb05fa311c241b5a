/** What a source asks of memory while it plans: which of its input is still to be loaded. */
import type { Dataset, PinnedFile, Span } from '../ledger/records.js';
import type { FileProbe } from './files.js';
import type { Disagreement } from './stops.js';

/** Where a dataset is to be read from. `until` is given for `--again`, and the load must then end exactly there. */
export interface Resumption<Position> {
  readonly from?: Position | undefined;
  readonly until?: Position | undefined;
}

/** A source calls one of the first three, once, with all that it would read if nothing had been loaded before. */
export interface Recall {
  /** For files: those to load. */
  newFiles(files: readonly PinnedFile[], probe: FileProbe): Promise<PinnedFile[]>;
  /** For a source that is read whole: the datasets to load. */
  newDatasets<Found extends Dataset>(datasets: readonly Found[]): Promise<Found[]>;
  /** For a cursor: where each dataset goes on, or nothing for one that this load leaves out. */
  resume<Position>(datasets: readonly Dataset[]): Promise<(Resumption<Position> | undefined)[]>;
  /** For a cursor: where each dataset that the step has read stands. */
  positions<Position>(): readonly Span<Position>[];
  /** For a cursor with `per`: where the last few other values stand. */
  otherValues<Position>(): Span<Position>[];
  /** Stops the load over what the source has found, unless a person has accepted that. */
  stopUnlessAccepted(disagreement: Disagreement): Promise<void>;
}

/** For looking at a source as if nothing had been loaded. */
export const NOTHING_LOADED: Recall = {
  newFiles: async (files) => [...files],
  newDatasets: async (datasets) => [...datasets],
  resume: async (datasets) => datasets.map(() => ({})),
  positions: () => [],
  otherValues: () => [],
  stopUnlessAccepted: async () => {},
};
