/**
 * intents/<lock>.<cursor>.<delivery>                         an open delivery
 * journals/<delivery>/<note>                                 its notes
 * receipts/<lock>/<sequence>.<mode>.<scope>.<step>.<delivery>
 * cursors/<cursor>/<sequence>.<mode>.<scope>.<step>.<delivery>
 *
 * Records are written once, under names of their own, so a late writer can repeat one but never change one.
 */
import type { Target } from '../../workflows/definition/contract.js';
import { mapConcurrently } from '../concurrency.js';
import { digest } from '../digest.js';
import { filePaths, readDocument, writeDocument } from '../stores/files.js';
import { dropHalfWritten } from '../stores/renaming-store.js';
import { baseName, isHidden, join } from '../stores/store.js';
import { Journal } from './journal.js';
import type { Intent, Receipt } from './records.js';
import type { State } from './state.js';

const WHOLE = 'all';
const NO_CURSOR = 'none';
const CURSOR_RECEIPTS_KEPT = 100;

/** Whose receipts: one step's, for one target or along one cursor. */
export interface Account {
  readonly job: string;
  readonly step: string;
  readonly target: Target;
  readonly cursor?: string | undefined;
}

interface ReceiptName {
  readonly path: string;
  readonly sequence: number;
  readonly mode: string;
  readonly scope: string;
  readonly step: string;
}

const scopeKey = ({ scope }: Target): string => (scope === '' ? WHOLE : digest(scope));
const stepKey = ({ job, step }: Account): string => digest([job, step]);

/** An overwrite voids by its place in the sequence, so a receipt that a late writer brings back stays void. */
function live(names: readonly ReceiptName[]): ReceiptName[] {
  const overwritten = new Map<string, number>();
  for (const { mode, scope, sequence } of names) if (mode === 'overwrite') overwritten.set(scope, sequence);
  return names.filter(
    ({ scope, sequence }) => sequence >= Math.max(overwritten.get(scope) ?? 0, overwritten.get(WHOLE) ?? 0),
  );
}

export class Ledger {
  constructor(private readonly state: State) {}

  /** The receipts that still stand, oldest first. Of a cursor, only the last. */
  async receipts(account: Account): Promise<Receipt[]> {
    const names = await this.#receiptNames(account);
    const [scope, step] = [scopeKey(account.target), stepKey(account)];
    const own = account.cursor
      ? names.slice(-1)
      : live(names).filter((name) => name.scope === scope && name.step === step);
    return this.#readAll<Receipt>(own.map(({ path }) => path));
  }

  async nextSequence(account: Account): Promise<number> {
    return ((await this.#receiptNames(account)).at(-1)?.sequence ?? 0) + 1;
  }

  async record(receipt: Receipt): Promise<void> {
    const sequence = String(receipt.sequence).padStart(10, '0');
    const name = [sequence, receipt.mode, scopeKey(receipt.target), stepKey(receipt), receipt.delivery].join('.');
    await this.#write(join(this.#receiptFolder(receipt), name), receipt);
    if (receipt.mode !== 'overwrite' && !receipt.cursor) return;
    const names = await this.#receiptNames(receipt);
    const kept = new Set(receipt.cursor ? names.slice(-CURSOR_RECEIPTS_KEPT) : live(names));
    await this.state.store.remove(names.filter((other) => !kept.has(other)).map(({ path }) => path));
  }

  /** The receipt of one delivery, whether or not it still stands. */
  async receiptOf(account: Account, delivery: string): Promise<Receipt | undefined> {
    const name = (await this.#receiptNames(account)).find(({ path }) => path.endsWith(`.${delivery}`));
    return name && readDocument<Receipt>(this.state.store, name.path);
  }

  open(intent: Intent): Promise<void> {
    return this.#write(this.#intentPath(intent.target.lock, intent.cursor, intent.delivery), intent);
  }

  intent({ target, cursor }: Pick<Account, 'target' | 'cursor'>, delivery: string): Promise<Intent | undefined> {
    return readDocument<Intent>(this.state.store, this.#intentPath(target.lock, cursor, delivery));
  }

  /** Oldest first: those under a lock, those of a cursor, or all. */
  async openIntents(filter: { readonly lock?: string; readonly cursor?: string } = {}): Promise<Intent[]> {
    const lockKey = filter.lock && digest(filter.lock);
    const paths = (await this.#list(join(this.state.root, 'intents'))).filter((path) => {
      const [lock, cursor] = baseName(path).split('.');
      return lock === (lockKey ?? lock) && cursor === (filter.cursor ?? cursor);
    });
    return (await this.#readAll<Intent>(paths)).sort((a, b) => (a.delivery < b.delivery ? -1 : 1));
  }

  /** The loads whose staged files must stay. */
  async openLoads(): Promise<string[]> {
    return (await this.openIntents()).map(({ load }) => load);
  }

  /** The intent goes first: a late attempt that finds no notes must then find no intent either. */
  async close(intent: Intent): Promise<void> {
    await this.state.store.remove([this.#intentPath(intent.target.lock, intent.cursor, intent.delivery)]);
    await this.journal(intent.delivery).destroy();
  }

  journal(delivery: string): Journal {
    return new Journal({ store: this.state.store, root: join(this.state.root, 'journals', delivery) });
  }

  /** Other files of the state store go with their folder. These folders stay. */
  async #write(path: string, record: Intent | Receipt): Promise<void> {
    await dropHalfWritten(this.state.store, path);
    await writeDocument(this.state.store, path, record);
  }

  #intentPath(lock: string, cursor: string | undefined, delivery: string): string {
    return join(this.state.root, 'intents', [digest(lock), cursor ?? NO_CURSOR, delivery].join('.'));
  }

  #receiptFolder({ target, cursor }: Account): string {
    return cursor ? join(this.state.root, 'cursors', cursor) : join(this.state.root, 'receipts', digest(target.lock));
  }

  async #receiptNames(account: Account): Promise<ReceiptName[]> {
    return (await this.#list(this.#receiptFolder(account))).map((path) => {
      const [sequence, mode = '', scope = '', step = ''] = baseName(path).split('.');
      return { path, sequence: Number(sequence), mode, scope, step };
    });
  }

  async #list(folder: string): Promise<string[]> {
    return (await filePaths(this.state.store, folder)).filter((path) => !isHidden(path)).sort();
  }

  async #readAll<Record>(paths: readonly string[]): Promise<Record[]> {
    const records = await mapConcurrently(paths, (path) => readDocument<Record>(this.state.store, path));
    return records.filter((record) => record !== undefined);
  }
}
