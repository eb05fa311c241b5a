/** What a cluster holds: one database's tables, its transactions, and the faults that a test has queued. */
import { compare, type DorisColumn } from './values.js';

export type Row = (string | null)[];

export interface Partition {
  id: number;
  name: string;
  version: number;
  rows: Row[];
  /** Rows that were counted and thrown away. */
  discarded: number;
  /** An absent upper bound is MAXVALUE. */
  range?: { from: string; to: string | undefined };
  list?: string[][];
}

export interface Table {
  name: string;
  columns: DorisColumn[];
  model: 'DUPLICATE' | 'UNIQUE';
  keys: string[];
  partitioning?: { kind: 'RANGE' | 'LIST'; columns: DorisColumn[] };
  isDynamic: boolean;
  /** Only their names are kept. */
  rollups: string[];
  partitions: Partition[];
  temporary: Partition[];
}

export interface Transaction {
  id: number;
  state: 'PREPARE' | 'PRECOMMITTED' | 'COMMITTED' | 'VISIBLE' | 'ABORTED';
}

/** What happens to one Stream Load that got a transaction and has a body. */
export interface LoadFault {
  /** `headers` is before the body is read, `body` after it is read, `commit` after the rows are in. */
  at: 'headers' | 'body' | 'commit';
  /** Waits for this first. */
  hold?: () => unknown;
  /** Cuts the connection. */
  drop?: boolean;
  /** Fields that replace those of the reply, or a whole other body. */
  reply?: Record<string, unknown> | string;
  httpStatus?: number;
  /** With `commit`: the rows stay invisible until this settles. */
  publishAfter?: Promise<unknown>;
  /** Only loads that it accepts are affected. */
  when?: (label: string) => boolean;
}

export interface SqlFault {
  matching: RegExp;
  /** Refuses the statement with this message. */
  error?: string;
  /** Cuts the connection, before or after the statement has run. */
  drop?: 'before' | 'after';
}

export interface LoadRecord {
  node: number;
  table: string;
  /** Decoded as UTF-8. */
  headers: Record<string, string>;
  body: Buffer;
  status: string;
  rows: number;
}

/** A statement or a load that Doris refuses. */
export class Refusal extends Error {}

export interface ClusterOptions {
  user?: string;
  password?: string;
  database?: string;
  /** Bodies are thrown away, and only their lines counted. */
  discard?: boolean;
  /** How many finished labels are remembered. */
  labelLimit?: number;
}

export class Cluster {
  readonly settings: Required<ClusterOptions>;
  readonly tables = new Map<string, Table>();
  /** Finished transactions are in the order in which they finished. */
  readonly labels = new Map<string, Transaction>();
  readonly errorLogs: string[] = [];
  readonly loadFaults: LoadFault[] = [];
  readonly sqlFaults: SqlFault[] = [];
  /** Every load that got as far as sending a body, unless bodies are discarded. */
  readonly loads: LoadRecord[] = [];
  readonly statements: string[] = [];
  backends: { port: number; alive: boolean }[] = [];
  /** Whether the account may run SHOW BACKENDS. */
  isAdmin = true;
  hasGroupCommit = false;
  /** Old versions fail a load without rows. */
  takesEmptyLoads = true;
  /** Replaces `ExistingJobStatus` in the next replies that have one. */
  readonly existingJobStatuses: string[] = [];
  #lastId = 10_000;

  constructor(options: ClusterOptions) {
    const defaults = { user: 'admin', password: 'doris-secret', database: 'bsc', discard: false, labelLimit: 2000 };
    this.settings = { ...defaults, ...options };
  }

  nextId = () => ++this.#lastId;

  table(name: string) {
    const table = this.tables.get(name);
    if (!table) throw new Refusal(`unknown table, tableName=${name}`);
    return table;
  }

  newPartition(name: string, bounds: Pick<Partition, 'range' | 'list'> = {}): Partition {
    return { range: bounds.range, list: bounds.list, id: this.nextId(), name, version: 1, rows: [], discarded: 0 };
  }

  finish(label: string, transaction: Transaction, state: 'VISIBLE' | 'ABORTED') {
    transaction.state = state;
    this.labels.delete(label);
    this.labels.set(label, transaction);
    this.evictLabels(this.settings.labelLimit);
  }

  /** Forgets finished labels, oldest first. */
  evictLabels(keep = 0) {
    for (const [label, { state }] of this.labels) {
      if (this.labels.size <= keep) return;
      if (state === 'VISIBLE' || state === 'ABORTED') this.labels.delete(label);
    }
  }

  accepts(authorization: string | undefined) {
    const { user, password } = this.settings;
    return authorization === `Basic ${Buffer.from(`${user}:${password}`).toString('base64')}`;
  }
}

export function takeFirst<Item>(queue: Item[], matches: (item: Item) => boolean) {
  const index = queue.findIndex(matches);
  return index === -1 ? undefined : queue.splice(index, 1)[0];
}

export function holds(table: Table, { range, list }: Partition, row: Row) {
  if (!table.partitioning) return true;
  const { columns } = table.partitioning;
  const key = columns.map((column) => row[table.columns.indexOf(column)]);
  if (list) return list.some((values) => values.every((value, index) => value === key[index]));
  const [value, type] = [key[0], columns[0].type];
  if (!range || value === null) return false;
  return compare(value, range.from, type) >= 0 && (range.to === undefined || compare(value, range.to, type) < 0);
}

/** A unique-key table shows the last row of each key. */
export function visibleRows(table: Table, partitions: Partition[]) {
  const rows = partitions.flatMap((partition) => partition.rows);
  if (table.model === 'DUPLICATE') return rows;
  return [...new Map(rows.map((row) => [JSON.stringify(row.slice(0, table.keys.length)), row])).values()];
}
