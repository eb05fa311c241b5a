/** What a sequence is played against, and the job that it is played with. */
import type { Setting } from './sequences.js';

export interface Row {
  /** No other row has it. It is what the target is compared by. */
  serial: number;
  /** The cursor's column, which starts again when the source is truncated. */
  id: number;
  tenant: number;
  day: number;
  shard: number;
}

/** A row of the target. `day` is its partition, if the target has any. */
export interface Landed {
  serial: number;
  day?: number | undefined;
}

/** The job's text, as far as people edit it. */
export interface Edition {
  name: string;
  shards: number;
  host: string;
  minute: number;
  dateFormat: 'yyyyMMdd' | 'yyyy-MM-dd';
  hasMoreColumns: boolean;
  filterSuffix: string;
}

export interface Typed {
  day?: number | undefined;
  tenant: number;
  again?: boolean;
  killAt?: number | undefined;
}

export interface Outcome {
  status: 'done' | 'failed' | 'killed';
  /** Its own run, and any killed run that it resumed first. */
  runs: string[];
  output: string;
}

export interface Driver {
  saveJob(edition: Edition): Promise<void>;
  /** An open transaction commits during the next command, or when `commit` is called. */
  write(row: Row, inOpenTransaction: boolean): Promise<void>;
  commit(): Promise<void>;
  clearSource(how: 'delete' | 'truncate'): Promise<void>;
  changeFile(row: Row, how: 'move file' | 'compress file'): Promise<void>;
  truncateTarget(): Promise<void>;
  target(): Promise<Landed[]>;

  /** Each home has its own Temporal and its own state store. */
  useHome(home: number): Promise<void>;
  /** Gives a function that restores the backup. */
  backUpState(): Promise<() => Promise<void>>;
  deleteState(): Promise<void>;

  run(typed: Typed): Promise<Outcome>;
  trigger(): Promise<Outcome>;
  backfill(from: number, to: number, tenant: number): Promise<Outcome>;
  retry(run: string): Promise<Outcome>;
  reset(run: string, at: number): Promise<Outcome>;
  /** `words` follow `loadline state`. */
  state(words: string[]): Promise<Outcome>;
  close(): Promise<void>;
}

const DAY_MS = 86_400_000;
const lastFiring = new Date(Date.now() - DAY_MS / 2);

/** The schedule last fired half a day ago, so no slot comes due while the tests run. */
export const dateOf = (day: number) => new Date(+lastFiring + (day - 2) * DAY_MS).toISOString().slice(0, 10);

export const compactDateOf = (day: number) => dateOf(day).replaceAll('-', '');

export const folderOf = ({ isDated }: Setting, { tenant, day }: Row) =>
  `in/${tenant}${isDated ? `/${compactDateOf(day)}` : ''}`;

export interface Places {
  /** A shard's connection. */
  shard(index: number): object;
  sourceTable: string;
  to: object;
}

export function jobOf(setting: Setting, edition: Edition, { shard, sourceTable, to }: Places) {
  const { source, database, isDated, isPartitioned, isScheduled, mode } = setting;
  const { name, host, minute, dateFormat, filterSuffix } = edition;
  // The new shard goes first, so that the old one's place in the list changes.
  const shards = Array.from({ length: edition.shards }, (_, index) => ({ ...shard(index), host })).reverse();
  const files = {
    type: 'file',
    path: `in/\${tenant}${isDated ? '/@[{yyyyMMdd}]' : ''}`,
    columns: [{ name: 'serial', type: 'int' }],
  };
  const tables = {
    type: database,
    ...shards[0],
    ...(shards.length > 1 && { shards }),
    table: sourceTable,
    columns: edition.hasMoreColumns ? ['serial', 'tenant'] : ['serial'],
    where: `tenant = \${tenant}${isDated ? " AND dt = '@[{yyyyMMdd}]'" : ''}${filterSuffix}`,
    ...(source === 'cursor' && { incremental: { column: 'id', per: ['tenant'] } }),
  };
  return {
    name,
    timezone: 'UTC',
    ...(isScheduled && { schedule: `${minute} ${lastFiring.getUTCHours()} * * *` }),
    params: { tenant: '1' },
    allowEmpty: true,
    from: source === 'files' ? files : tables,
    to: {
      ...to,
      ...('host' in to && { host }),
      ...(isPartitioned && { partition: { dt: `@[{${dateFormat}}]` } }),
      mode,
    },
  };
}
