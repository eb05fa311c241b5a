/** One step's memory of one place or cursor, as the state store has it, held against the target's mark. */
import { mapConcurrently } from '../concurrency.js';
import { digest } from '../digest.js';
import { isPermanent } from '../failures.js';
import type { Receipt } from '../ledger/records.js';
import { Book, type Entry, ownerKeyOf, ReplacedError, stepKeyOf } from './book.js';
import { type Checkpoint, folded } from './checkpoint.js';
import { markDiffers, markIsMissing, wasEmptied } from './disagreements.js';
import { type LoadIdentity, pathOf, type World } from './identity.js';
import { type Disagreement, explainDisagreement, StepNotes, Stop } from './stops.js';

const SINGLE_STEP = 'load';
/** A cursor with `per` may have thousands of values. Only the last few are looked at for rows in common. */
const OTHER_VALUES_READ = 5;

/** A checkpoint, and the book that has its archives. */
export interface Kept {
  readonly checkpoint: Checkpoint;
  readonly book: Book;
  /** Its name there. A checkpoint that was made from format 1 has none yet. */
  readonly name?: string | undefined;
}

interface Books {
  readonly state: Book;
  readonly marks: Book | undefined;
}

const bookName = ({ hasCursor, scope }: LoadIdentity, table: string, whole: boolean = false): string =>
  digest([table, hasCursor ? 'cursor' : { scope: whole ? '' : scope }]);

export const markBookOf = (identity: LoadIdentity): string => bookName(identity, identity.series.name);

const keptAt = async (book: Book, entry: Entry): Promise<Kept> => ({
  checkpoint: await book.read(entry),
  book,
  name: entry.name,
});

export class Memory {
  readonly notes: StepNotes;
  /** The load's own checkpoint in the state store, and its mark. */
  stored: Kept | undefined;
  mark: Kept | undefined;
  /** The one that decides: the mark, if the state store does not know it. */
  own: Kept | undefined;
  /** The other steps' checkpoints of this place, and this step's for other values of `per`. */
  others: readonly Kept[] = [];
  /** Those of the whole table, for a load into a part of it. */
  whole: readonly Kept[] = [];
  #books!: Books;
  #receipts: Promise<Receipt[]> | undefined;
  #isEmptied: Promise<boolean> | undefined;

  private constructor(
    readonly identity: LoadIdentity,
    readonly world: World,
    /** The address first, and then what the server calls itself. */
    readonly targetIds: readonly string[],
  ) {
    this.notes = new StepNotes(world.state, identity);
  }

  static async open(identity: LoadIdentity, world: World): Promise<Memory> {
    const serverIds = (await world.witness.serverIds?.(world.table)) ?? [];
    for (;;) {
      const memory = new Memory(identity, world, [identity.series.lock, ...serverIds]);
      try {
        await memory.#read();
        return memory;
      } catch (error) {
        if (!(error instanceof ReplacedError)) throw error;
      }
    }
  }

  get books(): Books {
    return this.#books;
  }

  /** The sequence of the last overwrite of the place. It took away the rows of every load before it. */
  get replacedAt(): number {
    return Math.max(0, ...this.overwrites.map(({ sequence }) => sequence));
  }

  /** Each step's last overwrite of the place, or of all of its table. */
  get overwrites(): NonNullable<Checkpoint['lastOverwrite']>[] {
    const kept = this.world.witness.replacesOwnRowsOnly ? [this.own] : [this.own, ...this.others, ...this.whole];
    return kept.flatMap((one) => one?.checkpoint.lastOverwrite ?? []);
  }

  get nextSequence(): number {
    const { state, marks } = this.#books;
    return Math.max(
      Date.now(),
      ...[state.lastSequence, marks?.lastSequence ?? 0, this.replacedAt].map((last) => last + 1),
    );
  }

  /** The step's receipts whose rows no overwrite has replaced, oldest first. */
  receipts(): Promise<Receipt[]> {
    this.#receipts ??= this.own ? this.receiptsOf(this.own) : Promise.resolve([]);
    return this.#receipts;
  }

  async receiptsOf({ book, checkpoint }: Kept): Promise<Receipt[]> {
    const { replacedAt } = this;
    return (await book.receiptsOf(checkpoint)).filter(({ sequence }) => sequence >= replacedAt);
  }

  /** Whether another load has written to the books since they were read, so that what they showed may be half of a change. */
  async hasMoved(): Promise<boolean> {
    const additions = await Promise.all([this.#books.state.additions(), this.#books.marks?.additions() ?? []]);
    return additions.flat().length > 0;
  }

  explain(disagreement: Disagreement): string {
    const { jobArgument, step } = this.identity;
    return explainDisagreement(disagreement, jobArgument, step === SINGLE_STEP ? undefined : step);
  }

  /** Stops the load, unless a person has said that the disagreement was meant. */
  async stopUnlessAccepted(disagreement: Disagreement): Promise<void> {
    if (!(await this.notes.isAccepted(disagreement))) throw new Stop(this.explain(disagreement), disagreement);
  }

  /** Comes before any decision of what to load: the state store must know the target's mark. */
  async requireKnownMark(): Promise<void> {
    if (this.mark && this.own === this.mark) await this.stopUnlessAccepted(markDiffers(this));
  }

  /** Comes before input is left out: the rows of the loads that took it must still be in the target. */
  async requireStillThere(receipts: readonly Receipt[]): Promise<void> {
    if (receipts.length === 0) return;
    const gone = await this.goneAmong(receipts);
    if (gone.length > 0) return this.stopUnlessAccepted(wasEmptied(this, gone, await this.#isWholeTableEmpty()));
    const isMarkMissing = this.#books.marks && !this.mark && this.stored?.checkpoint.marked !== undefined;
    if (isMarkMissing && this.#isSameTable() && !this.identity.isDrained)
      await this.stopUnlessAccepted(markIsMissing(this));
  }

  /** The receipts from before the place was last seen empty. */
  async goneAmong<Landed extends Pick<Receipt, 'counts' | 'sequence'>>(receipts: readonly Landed[]): Promise<Landed[]> {
    if (this.identity.isDrained) return [];
    const seen = [this.own, ...this.others].map((kept) => kept?.checkpoint.emptiedAt ?? 0);
    const emptiedAt = (await this.isEmptied()) ? Infinity : Math.max(...seen);
    return receipts.filter(({ counts, sequence }) => counts.written > 0 && sequence < emptiedAt);
  }

  /** Whether the place has no rows, although some step has loaded rows there. */
  isEmptied(): Promise<boolean> {
    const { witness, table } = this.world;
    const hasLoaded = ({ checkpoint: { archives, receipts, target } }: Kept): boolean =>
      target.path === pathOf(this.identity.target.lock) || !this.identity.hasCursor
        ? archives.length > 0 ||
          receipts.some(({ counts, sequence }) => counts.written > 0 && sequence >= this.replacedAt)
        : false;
    const look = async (): Promise<boolean> =>
      !this.identity.isDrained &&
      [this.own ?? [], this.others].flat().some(hasLoaded) &&
      // Each night's partition of a cursor starts empty, and retention removes the old ones.
      (await witness.rows?.(table, this.identity.hasCursor ? 'table' : 'scope', 1)) === 0;
    this.#isEmptied ??= look();
    return this.#isEmptied;
  }

  /** The checkpoint that a next load builds on, as it is to be stored. */
  get base(): Checkpoint {
    const { job, step, per, target } = this.identity;
    const earlier = this.own?.checkpoint ?? { id: '', sequence: 0, archives: [], receipts: [] };
    const where = { ids: this.targetIds, path: pathOf(target.lock), description: target.description };
    return { ...earlier, job, step, per, target: where };
  }

  /** Makes a checkpoint the state store's own for this load. `origin` has its archives. */
  async store(checkpoint: Checkpoint, origin: Book | undefined = this.own?.book): Promise<void> {
    const { state } = this.#books;
    if (this.stored?.name === undefined) await this.notes.addBook(state.name);
    const name = await state.write(checkpoint, origin);
    // It may have been kept under another spelling of the address.
    if (this.stored?.name !== undefined && this.stored.name !== name) await state.remove([this.stored.name]);
    this.stored = { checkpoint, book: state, name };
    this.own = this.stored;
    this.#receipts = undefined;
  }

  /** Folds a receipt into the checkpoint, in the target first. It may be repeated, after dying at any line. */
  async record(receipt: Receipt, foundEmpty: boolean): Promise<void> {
    const { state, marks } = this.#books;
    const { base } = this;
    if (base.sequence > receipt.sequence) return;
    const landed = base.id === receipt.delivery ? base : folded(base, receipt);
    if (this.own && this.own.book !== state) await this.store(base);
    let next = await state.compacted({ ...landed, emptiedAt: foundEmpty ? receipt.sequence : base.emptiedAt });
    const marked = { ...next, marked: next.id };
    if (marks && (await unlessRefused(marks.write(marked, state)))) next = marked;
    await this.store(next, state);
    const dropped = base.archives.filter((name) => !next.archives.includes(name));
    await Promise.all([
      state.remove(dropped),
      marks && unlessRefused(marks.remove(dropped)),
      this.notes.clearStops(state.name),
    ]);
  }

  #isSameTable(): boolean {
    return !this.identity.hasCursor || this.own?.checkpoint.target.path === pathOf(this.identity.target.lock);
  }

  async #isWholeTableEmpty(): Promise<boolean> {
    return (await this.world.witness.rows?.(this.world.table, 'table', 1)) === 0;
  }

  async #read(): Promise<void> {
    const { identity, world } = this;
    const marks = await world.witness.marks?.();
    const open = async (whole: boolean): Promise<Books> => ({
      marks: marks && (await Book.open(marks, bookName(identity, identity.series.name, whole), 'target')),
      state: await Book.open(world.state, bookName(identity, pathOf(identity.series.lock), whole), 'state'),
    });
    const isPart = !identity.hasCursor && identity.scope !== '' && !world.witness.replacesOwnRowsOnly;
    this.#books = await open(false);
    const owners = await this.#owners(this.#books);
    const ownKey = ownerKeyOf(identity);
    if (!owners.get(ownKey)?.stored) {
      for (const checkpoint of await world.former()) {
        const known = owners.get(ownerKeyOf(checkpoint));
        if (!known?.stored)
          owners.set(ownerKeyOf(checkpoint), { ...known, stored: { checkpoint, book: this.#books.state } });
      }
    }
    const own = owners.get(ownKey) ?? {};
    owners.delete(ownKey);
    [this.stored, this.mark, this.own] = [own.stored, own.mark, truest(own)];
    if (this.mark && this.own === this.mark && (await this.notes.isAccepted(markDiffers(this)))) this.own = this.stored;
    this.others = [...owners.values()].flatMap((pair) => truest(pair) ?? []);
    if (isPart) this.whole = [...(await this.#owners(await open(true))).values()].flatMap((pair) => truest(pair) ?? []);
  }

  /** Each owner's mark, and its checkpoint in the state store if that is of this very target. */
  async #owners({ state, marks }: Books): Promise<Map<string, Pair>> {
    const [stepKey, ownKey] = [stepKeyOf(this.identity), ownerKeyOf(this.identity)];
    const wanted = (entries: readonly Entry[]): Entry[] => {
      const skipped = entries.filter((entry) => entry.stepKey === stepKey && entry.ownerKey !== ownKey);
      const tooOld = new Set(skipped.slice(0, -OTHER_VALUES_READ));
      return entries.filter((entry) => !tooOld.has(entry));
    };
    const markEntries = new Map(wanted(marks?.heads ?? []).map((entry) => [entry.ownerKey, entry]));
    const owners = new Map<string, Pair>();
    for (const stored of await mapConcurrently(wanted(state.heads), (entry) => keptAt(state, entry))) {
      const { checkpoint } = stored;
      const isMarked =
        checkpoint.marked !== undefined && checkpoint.marked === markEntries.get(ownerKeyOf(checkpoint))?.id;
      if (isMarked || checkpoint.target.ids.some((id) => this.targetIds.includes(id)))
        owners.set(ownerKeyOf(checkpoint), { stored });
    }
    for (const [key, entry] of markEntries) {
      const { stored } = owners.get(key) ?? {};
      // A mark that the state store knows need not be fetched.
      const isKnown = stored?.checkpoint.marked === entry.id;
      const mark = isKnown ? { ...stored, name: entry.name } : marks && (await keptAt(marks, entry));
      owners.set(key, { stored, mark });
    }
    return owners;
  }
}

interface Pair {
  readonly stored?: Kept | undefined;
  readonly mark?: Kept | undefined;
}

const truest = ({ stored, mark }: Pair): Kept | undefined =>
  mark && mark.checkpoint.marked !== stored?.checkpoint.marked ? mark : stored;

/** An account that may not write marks still loads. Its memory is then trusted. */
export function unlessRefused(write: Promise<unknown>): Promise<boolean> {
  return write.then(
    () => true,
    (error: unknown) => (isPermanent(error) ? false : Promise.reject(error)),
  );
}
