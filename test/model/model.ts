/**
 * What the target should hold, in terms of rows alone: it knows nothing of receipts, cursors or marks.
 *
 * A run that is begun and seen to its end has exactly one right result. One that was killed may or may not have landed,
 * and one that is resumed may have read the source then or now, so those have a few.
 */
import type { Landed } from './driver.js';
import type { Setting } from './sequences.js';

/** What a run for one day would find in the source at one moment. */
export interface Reading {
  moment: number;
  day: number;
  tenant: number;
  rows: number[];
  /** Those that a transaction holds up. It commits while the command runs. */
  rowsInFlight: number[];
}

export interface Command {
  kind: 'run' | 'again' | 'backfill';
  status: 'done' | 'failed' | 'killed';
  /** One for each of its days, in order. */
  readings: Reading[];
  /** For a run that is taken up again: the readings of its earlier tries. */
  earlier: Reading[];
}

export interface Model {
  /** Throws unless the target is right after this command. */
  check(command: Command, target: Landed[]): void;
  emptyTarget(moment: number): void;
  /** Whether the command may be refused for putting older rows over newer ones. */
  mayBeOlder(command: Command): boolean;
}

export class WrongTarget extends Error {}

const show = (rows: Iterable<number>) => `[${[...rows].sort((a, b) => a - b)}]`;
const slotOf = ({ day, tenant }: Reading) => `${day} ${tenant}`;
const mayHaveLanded = ({ kind, status, earlier }: Command) =>
  status !== 'failed' || kind === 'backfill' || earlier.length > 0;

/** An append leaves what was there, and every row that the run selects, once each. */
class Appending implements Model {
  #held = new Set<number>();
  #emptiedAt = -1;
  /** The rows of runs that died. Any later command may finish those. */
  readonly #adrift = new Set<number>();
  /** A backfill may pass over a day that has been run, so it owes only what the first such run found. */
  readonly #firstFound = new Map<string, number[]>();
  /** The days of the runs that have selected each row. */
  readonly #days = new Map<number, Set<number>>();

  emptyTarget(moment: number) {
    [this.#held, this.#emptiedAt] = [new Set(), moment];
  }

  mayBeOlder = () => false;

  check(command: Command, target: Landed[]) {
    const { status, readings, earlier } = command;
    const found = [...earlier, ...readings].flatMap(({ rows, rowsInFlight }) => [...rows, ...rowsInFlight]);
    const allowed = new Set([...this.#held, ...this.#adrift, ...(mayHaveLanded(command) ? found : [])]);
    const owed = [...this.#held, ...(status === 'done' ? readings.flatMap((one) => this.#owed(command, one)) : [])];
    for (const { rows, rowsInFlight, day } of readings)
      for (const row of [...rows, ...rowsInFlight]) this.#days.set(row, new Set(this.#days.get(row)).add(day));

    const serials = target.map(({ serial }) => serial);
    const misplaced = target.filter(({ serial, day }) => day !== undefined && !this.#days.get(serial)?.has(day));
    const faults = {
      doubled: serials.filter((serial, index) => serials.indexOf(serial) !== index),
      missing: owed.filter((serial) => !serials.includes(serial)),
      'not asked for': serials.filter((serial) => !allowed.has(serial)),
      'in the wrong partition': misplaced.map(({ serial }) => serial),
    };
    for (const [fault, rows] of Object.entries(faults))
      if (rows.length > 0) throw new WrongTarget(`The rows ${show(rows)} are ${fault}: it has ${show(serials)}.`);

    this.#held = new Set(serials);
    if (status === 'killed') for (const row of found) this.#adrift.add(row);
    for (const reading of mayHaveLanded(command) ? readings : []) {
      if (!this.#firstFound.has(slotOf(reading))) this.#firstFound.set(slotOf(reading), (earlier[0] ?? reading).rows);
    }
  }

  #owed({ kind, earlier }: Command, reading: Reading) {
    // It may have landed before the target was emptied. The next run has to notice that.
    if (earlier.some(({ moment }) => moment < this.#emptiedAt)) return [];
    const before = kind === 'backfill' ? [this.#firstFound.get(slotOf(reading))] : earlier.map(({ rows }) => rows);
    return reading.rows.filter((row) => before.every((rows) => rows?.includes(row) ?? true));
  }
}

/** A table, or one of its partitions. */
class Place {
  content = show([]);
  changedAt = -1;
  /** The last run that was begun and seen to its end. */
  last: Reading | undefined;
  /** The latest day whose rows are known to be there, and the latest whose rows may be. */
  surelyHolds = -1;
  mayHold = -1;
  adrift: Reading[] = [];
  readonly slotsRun = new Map<string, Reading[]>();

  isStale = ({ moment, day }: Reading) => this.last !== undefined && moment < this.last.moment && day <= this.last.day;
}

/** An overwrite leaves just the rows that the run selects, but never those of an older day or an older reading. */
class Overwriting implements Model {
  readonly #places = new Map<number, Place>();

  constructor(private readonly isPartitioned: boolean) {}

  emptyTarget(moment: number) {
    for (const place of this.#places.values())
      Object.assign(place, { content: show([]), changedAt: moment, surelyHolds: -1 });
  }

  mayBeOlder = ({ readings }: Command) =>
    readings.some(({ day }) => day < Math.max(this.#place(day).mayHold, ...this.#place(day).adrift.map((r) => r.day)));

  check(command: Command, target: Landed[]) {
    const keyOf = (day = 0) => (this.isPartitioned ? day : 0);
    const keys = new Set([...this.#places.keys(), ...[...target, ...command.readings].map(({ day }) => keyOf(day))]);
    for (const key of keys) {
      const content = show(target.filter(({ day }) => keyOf(day) === key).map(({ serial }) => serial));
      const [place, readings] = [this.#place(key), command.readings.filter(({ day }) => keyOf(day) === key)];
      const allowed = this.#allowed(place, { ...command, readings });
      if (allowed && !allowed.includes(content))
        throw new WrongTarget(`Place ${key} has ${content}, and should have ${allowed.join(' or ') || 'refused'}.`);
      this.#advance(place, { ...command, readings }, content);
    }
  }

  /** Gives nothing while a dead run may have left the place half replaced. */
  #allowed(place: Place, command: Command): string[] | undefined {
    const { kind, status, readings, earlier } = command;
    const reading = readings.at(-1);
    const contents = (some: Reading[]) =>
      some.filter((one) => one.day >= place.surelyHolds && !place.isStale(one)).map(({ rows }) => show(rows));
    if (!reading || status !== 'done') {
      if (place.adrift.length > 0 || (reading && status === 'killed')) return undefined;
      return [place.content, ...(mayHaveLanded(command) ? contents([...earlier, ...readings]) : [])];
    }
    if (kind === 'again') return [show(reading.rows)];
    const [first] = earlier;
    const tried = kind === 'backfill' ? (place.slotsRun.get(slotOf(reading)) ?? []) : earlier;
    if (tried.length === 0) return contents([reading]);
    // A day that has been run may be left as it is, unless its rows have gone.
    const hasLostRows = place.content === show([]) && [...place.slotsRun.values()].flat().every(hasRows);
    const mayStay = first ? place.changedAt > first.moment || place.last === first : !hasLostRows;
    return [...contents([reading, ...earlier, ...place.adrift]), ...(mayStay ? [place.content] : [])];
  }

  #advance(place: Place, command: Command, content: string) {
    const { kind, status, readings, earlier } = command;
    const reading = readings.at(-1);
    const isNew = kind !== 'backfill' || !(reading && place.slotsRun.has(slotOf(reading)));
    if (reading && status === 'done' && earlier.length === 0 && isNew) {
      Object.assign(place, { last: reading, surelyHolds: reading.day, mayHold: reading.day, adrift: [] });
    } else if (reading && mayHaveLanded(command)) {
      place.mayHold = Math.max(place.mayHold, reading.day);
      if (status === 'killed') place.adrift.push(reading);
    }
    for (const one of mayHaveLanded(command) ? readings : []) {
      place.slotsRun.set(slotOf(one), [...(place.slotsRun.get(slotOf(one)) ?? []), one]);
      place.changedAt = one.moment;
    }
    place.content = content;
  }

  #place(day: number) {
    const key = this.isPartitioned ? day : 0;
    const place = this.#places.get(key) ?? new Place();
    this.#places.set(key, place);
    return place;
  }
}

const hasRows = ({ rows }: Reading) => rows.length > 0;

export const modelOf = ({ mode, isPartitioned }: Setting): Model =>
  mode === 'append' ? new Appending() : new Overwriting(isPartitioned);
