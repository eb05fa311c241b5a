/** What a source asks of memory while it plans: which of its input is still to be loaded. */
import type { Run } from '../../workflows/definition/contract.js';
import { PermanentError } from '../../workflows/definition/errors.js';
import { overlap, slotContains } from '../../workflows/definition/slots.js';
import { digest } from '../digest.js';
import type { Dataset, Input, PinnedFile, Receipt, Span } from '../ledger/records.js';
import { parentOf } from '../stores/store.js';
import { stepKeyOf } from './book.js';
import { type Checkpoint, joinedByRun } from './checkpoint.js';
import { haveSameFilter, inherit, matchDatasets, shareAnId } from './datasets.js';
import {
  datasetsReplaced,
  filesChanged,
  filterChanged,
  loadedByAnother,
  readTwice,
  sharedCursor,
  slotEdited,
} from './disagreements.js';
import { classify, type FileProbe } from './files.js';
import type { Kept, Memory } from './memory.js';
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
  otherValues: () => [],
  stopUnlessAccepted: async () => {},
};

/** A parameter that only one of two loads has was added by an edit, and says nothing of their rows. */
export const haveSameValues = (a: Readonly<Record<string, string>>, b: Readonly<Record<string, string>>): boolean =>
  Object.entries(a).every(([name, value]) => (b[name] ?? value) === value);

/** A schedule that is changed moves its slots, so it is the run's time that is looked for in the stored interval. */
export const isOfSlot = ({ run }: Receipt, { slot, time }: Run): boolean =>
  slot !== undefined &&
  run.slot !== undefined &&
  overlap(slot, run.slot) &&
  (slotContains(run.slot, Date.parse(time)) || slotContains(slot, Date.parse(run.time)));

const datasetsOf = ({ input }: Receipt): readonly Dataset[] => (input.kind === 'query' ? (input.datasets ?? []) : []);

export class Planning implements Recall {
  /** Files that were left out although they have changed. The others are loaded, and then the step fails with this. */
  refusal: Disagreement | undefined;
  #aliases: readonly PinnedFile[] = [];
  #datasets: readonly Dataset[] | undefined;
  #retired: readonly Span[] = [];
  #repeated: Receipt | undefined;

  constructor(private readonly memory: Memory) {}

  /** Whether `--again` may have more of the slot's loads to repeat after this one. */
  get isRepeating(): boolean {
    return this.#repeated !== undefined;
  }

  /** What goes into the receipt, from what the source said that it will read. */
  input(planned: Exclude<Input, { kind: 'query' }> | undefined): Input {
    if (planned?.kind === 'files') return { ...planned, aliases: this.#aliases };
    if (planned) return { ...planned, spans: [...planned.spans, ...this.#retired], repeats: this.#repeated?.sequence };
    if (!this.#datasets) throw new TypeError('The source planned a load without asking what has been loaded.');
    const datasets = this.#datasets.map(({ name, ids, filter }) => ({ name, ids, filter }));
    return { kind: 'query', datasets, values: this.memory.identity.values };
  }

  stopUnlessAccepted(disagreement: Disagreement): Promise<void> {
    return this.memory.stopUnlessAccepted(disagreement);
  }

  async newFiles(files: readonly PinnedFile[], probe: FileProbe): Promise<PinnedFile[]> {
    const { memory } = this;
    const { mode, run } = memory.identity;
    if (mode === 'overwrite') return [...files];
    await memory.requireKnownMark();
    const verdicts = await classify(files, await memory.receipts(), probe);
    const isRepeated = (receipt: Receipt): boolean =>
      run.again && (!run.slot || slotContains(run.slot, Date.parse(receipt.run.time)));
    const kept = verdicts.flatMap((verdict) =>
      verdict.kind === 'landed' && !isRepeated(verdict.receipt) ? [verdict] : [],
    );
    await memory.requireStillThere(
      [...new Set(kept.map(({ receipt }) => receipt))].sort((a, b) => a.sequence - b.sequence),
    );

    const altered = verdicts.flatMap(({ kind, file }) => (kind === 'changed' && !run.again ? [file] : []));
    const isAccepted = altered.length > 0 ? await memory.notes.accepted() : () => false;
    const accepted = altered.filter(isAccepted);
    // A partition's files change together. What has come since its overwrite was accepted was appended.
    const placeOf = ({ url }: PinnedFile): string => (probe.kind === 'table' ? parentOf(url) : url);
    const settled = new Set(accepted.map(placeOf));
    const changed = altered.filter((file) => !settled.has(placeOf(file)));
    if (changed.length > 0)
      this.refusal = filesChanged([...new Set(changed.map(placeOf))], changed, probe.kind === 'table');
    const copies = verdicts.flatMap(({ kind, file }) => (kind === 'copy' ? [file] : []));
    const renamed = kept.flatMap(({ file, isAlias }) => (isAlias ? [file] : []));
    this.#aliases = [...renamed, ...copies, ...accepted];

    const leftOut = new Set([...kept.map(({ file }) => file), ...copies, ...accepted, ...changed]);
    const fresh = verdicts.flatMap(({ file }) => (leftOut.has(file) ? [] : [file]));
    await this.#refuseTwins(async (other) => {
      const theirs = await classify(fresh, await memory.receiptsOf(other), probe);
      return theirs.find(({ kind }) => kind === 'landed')?.file.url;
    });
    return fresh;
  }

  async newDatasets<Found extends Dataset>(datasets: readonly Found[]): Promise<Found[]> {
    const { identity } = this.memory;
    const { mode, run, digests } = identity;
    this.#datasets = datasets;
    // Loading the same rows by their key a second time does no harm, and may bring them up to date.
    if (mode !== 'append' || !run.slot || run.again) return [...datasets];
    if (run.misfit === 'early') {
      throw new PermanentError(
        `This run is for a time that has not come, so its rows are not all there, and the run at ${new Date(run.slot.due).toISOString()} would add them again. Wait for it, or pass an earlier --date.`,
      );
    }
    await this.memory.requireKnownMark();
    const earlier = this.#slotAmong(await this.memory.receipts());
    const known = earlier.flatMap(datasetsOf);
    const { matches } = matchDatasets(known, datasets);
    const isAllLoaded = earlier.some(({ input }) => input.kind === 'query' && !input.datasets);
    let fresh = datasets.filter(
      (dataset, index) =>
        !isAllLoaded &&
        !(matches[index] && known.some((one) => shareAnId(one, dataset) && haveSameFilter(one, dataset))),
    );
    const isStillRead = (one: Dataset): boolean =>
      datasets.some((dataset) => shareAnId(one, dataset) && haveSameFilter(one, dataset));
    const edited = earlier.findLast(
      (receipt) => receipt.digests.edition !== digests.edition && !datasetsOf(receipt).every(isStillRead),
    );
    if (fresh.length < datasets.length || edited) await this.memory.requireStillThere(earlier);
    if (edited && fresh.length > 0) {
      await this.stopUnlessAccepted(slotEdited(identity, edited, fresh));
      fresh = [];
    }
    await this.#refuseTwins(async (other) => {
      const theirs = this.#slotAmong(await this.memory.receiptsOf(other)).flatMap(datasetsOf);
      return fresh.find((dataset) => theirs.some((one) => shareAnId(one, dataset) && haveSameFilter(one, dataset)))
        ?.name;
    });
    this.#datasets = fresh;
    return fresh;
  }

  async resume<Position>(datasets: readonly Dataset[]): Promise<(Resumption<Position> | undefined)[]> {
    const { memory } = this;
    await memory.requireKnownMark();
    const repeatable = memory.identity.run.again ? await this.#repeatable() : [];
    if (repeatable.length > 0) return this.#repeat(repeatable, datasets) as (Resumption<Position> | undefined)[];
    await memory.requireStillThere(memory.own?.checkpoint.receipts ?? []);

    const positions = memory.own ? (memory.own.checkpoint.positions ?? []) : await this.#positionsBeforePer(datasets);
    let { matches, unmatched } = matchDatasets(positions, datasets);
    const since = digest(positions);
    const [vanished, added] = [
      unmatched.filter(({ isRetired }) => !isRetired),
      datasets.filter((_, index) => !matches[index]),
    ];
    const changed = datasets.filter((dataset, index) => matches[index] && !haveSameFilter(matches[index], dataset));
    if (changed.length > 0) await this.stopUnlessAccepted(filterChanged(since, changed));
    if (vanished.length > 0 && added.length > 0) {
      await this.stopUnlessAccepted(datasetsReplaced(since, vanished, added));
      matches = inherit(matches, vanished, datasets);
    }
    const fresh = datasets.filter((_, index) => !matches[index]);
    for (const dataset of fresh) {
      const original = positions.find((known) => shareAnId(known, dataset));
      if (original) await this.stopUnlessAccepted(readTwice(dataset, original));
    }
    await this.#refuseTwins(
      async ({ checkpoint: { positions: theirs = [] } }) =>
        fresh.find((dataset) => theirs.some((one) => shareAnId(one, dataset) && haveSameFilter(one, dataset)))?.name,
    );
    this.#retired = unmatched
      .filter((span) => !matches.includes(span))
      .map((span) => ({ ...span, from: span.to, isRetired: true }));
    return matches.map((match) => ({ from: match?.to as Position | undefined }));
  }

  otherValues<Position>(): Span<Position>[] {
    return this.#otherValues().flatMap(({ per, positions = [] }) => (per ? positions : [])) as Span<Position>[];
  }

  #otherValues(): Checkpoint[] {
    const checkpoints = this.memory.others.map(({ checkpoint }) => checkpoint);
    return checkpoints.filter((checkpoint) => stepKeyOf(checkpoint) === stepKeyOf(this.memory.identity));
  }

  /** Adding `per` to a job, or taking it away, must not restart the cursor that has been reading these very rows. */
  async #positionsBeforePer(datasets: readonly Dataset[]): Promise<readonly Span[]> {
    for (const { positions = [] } of this.#otherValues().sort((a, b) => b.sequence - a.sequence)) {
      const { matches } = matchDatasets(positions, datasets);
      if (!datasets.every((dataset, index) => matches[index] && haveSameFilter(matches[index], dataset))) continue;
      if (positions.some(({ filter }) => filter === undefined))
        await this.stopUnlessAccepted(sharedCursor(this.memory.identity));
      return positions;
    }
    return [];
  }

  /** The appends of this run's slot, with its parameters. */
  #slotAmong(receipts: readonly Receipt[]): Receipt[] {
    const { identity, world } = this.memory;
    return receipts.filter((receipt) => {
      const { input } = receipt;
      if (input.kind !== 'query' || receipt.run.misfit === 'early' || !isOfSlot(receipt, identity.run)) return false;
      return input.formerKey ? world.hasFormerKey(receipt) : haveSameValues(input.values, identity.values);
    });
  }

  /** The loads along the cursor that `--again` means: the slot's, or without a slot the last run's, into this place. */
  async #repeatable(): Promise<Receipt[]> {
    const { run, digests } = this.memory.identity;
    const here = joinedByRun(await this.memory.receipts()).filter(
      (receipt) =>
        receipt.input.kind === 'cursor' &&
        !receipt.input.repeats &&
        receipt.run.id !== run.id &&
        receipt.digests.place === digests.place,
    );
    const { slot } = run;
    return slot ? here.filter((receipt) => slotContains(slot, Date.parse(receipt.run.time))) : here.slice(-1);
  }

  /** Other slots' rows may lie between two loads of one slot, so each is repeated by a load of its own. */
  #repeat(repeatable: readonly Receipt[], datasets: readonly Dataset[]): (Resumption<unknown> | undefined)[] {
    const { own, identity } = this.memory;
    const done = (own?.checkpoint.receipts ?? []).flatMap(({ run, input }) =>
      run.id === identity.run.id && input.kind === 'cursor' ? (input.repeats ?? []) : [],
    );
    this.#repeated = repeatable.find(({ sequence }) => sequence > Math.max(0, ...done));
    const input = this.#repeated?.input;
    const { matches } = matchDatasets(input?.kind === 'cursor' ? input.spans : [], datasets);
    return matches.map((span) => (span?.to === undefined ? undefined : { from: span.from, until: span.to }));
  }

  /** A renamed job has no memory under its new name, and the old name's shows that. `loaded` names input that both have. */
  async #refuseTwins(loaded: (other: Kept) => Promise<string | undefined>): Promise<void> {
    if (this.memory.identity.run.again) return;
    for (const other of await possibleTwins(this.memory)) {
      const what = await loaded(other);
      if (what) await this.stopUnlessAccepted(loadedByAnother(this.memory.identity, other.checkpoint, what));
    }
  }
}

/** The other steps that load this place, but for those of the same job that make other rows, and those that were accepted. */
export async function possibleTwins({ others, identity, notes }: Memory): Promise<Kept[]> {
  const twins: Kept[] = [];
  for (const other of others) {
    const { checkpoint } = other;
    const isSibling =
      checkpoint.job === identity.job && checkpoint.receipts.at(-1)?.digests.recipe !== identity.digests.recipe;
    if (isSibling || stepKeyOf(checkpoint) === stepKeyOf(identity)) continue;
    if (!(await notes.isAccepted(loadedByAnother(identity, checkpoint, '')))) twins.push(other);
  }
  return twins;
}
