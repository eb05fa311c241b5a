/**
 * A target that takes a whole load in one transaction. The transaction first inserts the delivery's marker, whose unique
 * key lets one attempt through. `abort` inserts the same key, so no late attempt can load.
 * A marker is removed only after the journal's `OPEN_NOTE`, so whoever then takes the key finds the note gone.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Column } from '../../../workflows/definition/column-types.js';
import type { TargetOptions } from '../../../workflows/definition/connectors/index.js';
import { messageOf, PermanentError, TransientError } from '../../../workflows/definition/errors.js';
import { formatCount } from '../../../workflows/definition/units.js';
import type { Context } from '../../context.js';
import { type Database, firstValue } from '../../databases/database.js';
import { qualified, type TableName } from '../../databases/names.js';
import type { Delivery, Shape, Sink } from '../sink.js';
import { runAfter, runBefore } from './hooks.js';
import { NOT_NULL } from './rules.js';
import {
  type PartitionValue,
  partitionValues,
  refuseWholeOverwrite,
  replacedRows,
  type TableColumn,
  type TypeMap,
  tableTarget,
  typedColumns,
  type WrittenColumn,
  writtenColumns,
} from './table.js';

const MARKERS = 'loadline_deliveries';
const OPEN_NOTE = 'open';
/** How long an ended session is given to roll back, before the attempt gives way to the next. */
const EXIT_PAUSES_MS: readonly number[] = [20, 100, 500, 1000, 2000, 5000, 10_000, 20_000, 20_000];

/** The column that numbers the rows of an upsert's staging table. */
export const ROW_NUMBER = 'loadline_row';

export interface Catalog {
  readonly name: TableName;
  readonly stored: readonly TableColumn[];
  /** The columns of each unique key, the primary one first. */
  readonly keys: readonly (readonly string[])[];
  readonly isPartitioned: boolean;
  /** False where the server takes only INSERT statements. */
  readonly takesBulkLoad: boolean;
}

interface Table extends Catalog {
  readonly columns: readonly Column[];
  readonly partition: readonly PartitionValue[];
  readonly replaced: string | undefined;
}

/** Tables are named as SQL. */
export interface Writer extends Database {
  /** Refuses a table that is missing, or cannot roll back. */
  catalog(): Promise<Catalog>;
  exists(table: TableName): Promise<boolean>;
  /** Does nothing if the partition is there, or if its bounds would be a guess. */
  addPartition(table: TableName, values: readonly PartitionValue[]): Promise<void>;
  /** Takes a lock, if it is free, until `unlock` or until the connection closes. */
  tryLock(name: string): Promise<boolean>;
  /** The id of the session that has the lock. */
  holder(name: string): Promise<string | undefined>;
  /** Ends a session of the same account, unless it has gone. */
  end(session: string): Promise<void>;
  unlock(name: string): Promise<void>;
  /** False if the row's key is taken. If by an open transaction, it waits to see how that ends. */
  insertOnce(insert: string): Promise<boolean>;
  /** Makes an empty temporary table with these columns of `table`, and `ROW_NUMBER`. */
  stage(staging: string, table: string, columns: readonly WrittenColumn[]): Promise<void>;
  /** Gives the server's count. It throws if the server altered or skipped anything. */
  load(table: string, columns: readonly WrittenColumn[], delivery: Delivery<Catalog>): Promise<number>;
  /** Of staged rows that share a key, the last wins. */
  merge(staging: string, table: string, columns: readonly WrittenColumn[], key: readonly string[]): Promise<void>;
}

export interface TableDialect {
  readonly defaultSchema?: string;
  readonly types: TypeMap;
  /** What follows the columns in the marker table's CREATE TABLE. */
  readonly markerOptions: string;
  connect(): Promise<Writer>;
  wireFormat(columns: readonly WrittenColumn[], catalog: Catalog): Omit<Shape, 'columns'>;
}

type Options = TargetOptions<'mysql' | 'postgres'>;
type Outcome = 'landed' | 'aborted';

export const columnList = (columns: readonly Pick<Column, 'name'>[], { identifier }: Database): string =>
  columns.map(({ name }) => identifier(name)).join(', ');

/** Rows of a key's name and one of its columns, as the keys. */
export function groupKeys(rows: readonly Readonly<Record<string, unknown>>[], key: string, column: string): string[][] {
  const names = [...new Set(rows.map((row) => row[key]))];
  return names.map((name) => rows.filter((row) => row[key] === name).map((row) => String(row[column])));
}

function upsertKey({ keys }: Catalog, columns: readonly Column[], options: Options): readonly string[] {
  const key = keys.find((names) => names.every((name) => columns.some((column) => column.name === name)));
  if (key) return key;
  const known = keys.map((names) => `(${names.join(', ')})`).join(' or ');
  throw new PermanentError(
    known
      ? `An upsert into ${options.table} needs the input to have ${known}.`
      : `An upsert needs a primary or unique key, and ${options.table} has none. Add one, or use append or overwrite.`,
  );
}

const claim = (writer: Writer, markers: string, id: string, outcome: Outcome): Promise<boolean> =>
  writer.insertOnce(`INSERT INTO ${markers} (delivery, outcome) VALUES ('${id}', '${outcome}')`);

const outcomeOf = (writer: Writer, markers: string, id: string): Promise<Outcome | undefined> =>
  firstValue(writer, `SELECT outcome FROM ${markers} WHERE delivery = '${id}'`) as Promise<Outcome | undefined>;

const closed = (): PermanentError =>
  new PermanentError('The delivery was aborted, or another attempt has finished it. Retry the run.');

/** The area is the marker table, as SQL. */
class TransactionalSink implements Sink<Table, string> {
  readonly target: Sink['target'];

  constructor(
    private readonly options: Options,
    private readonly context: Context,
    private readonly dialect: TableDialect,
  ) {
    this.target = tableTarget(options, dialect.defaultSchema);
  }

  async validate(): Promise<Table> {
    const writer = await this.#connect();
    const catalog = await writer.catalog();
    if (catalog.isPartitioned) refuseWholeOverwrite(this.options);
    const columns = typedColumns(catalog.stored, this.options, this.dialect.types);
    if (this.options.mode === 'upsert') upsertKey(catalog, columns, this.options);
    const partition = await partitionValues(columns, this.options, writer, this.context);
    const replaced = replacedRows(partition, this.options, writer);
    await writer.execute(`SELECT 1 FROM ${qualified(catalog.name, writer)} WHERE ${replaced ?? 'true'} LIMIT 0`);
    return { ...catalog, columns, partition, replaced };
  }

  shape(table: Table, input: readonly Column[]): Shape {
    const written = writtenColumns(input, table.stored, this.options, this.dialect.types);
    const key = this.options.mode === 'upsert' ? upsertKey(table, written, this.options) : [];
    const hasKey = { ...NOT_NULL, reason: 'An upsert finds a row by this column, so it cannot be NULL.' };
    const columns = written.map((column) =>
      key.includes(column.name) ? { ...column, rules: [...(column.rules ?? []), hasKey] } : column,
    );
    return { columns, ...this.dialect.wireFormat(columns, table) };
  }

  async begin({ table, journal }: Delivery<Table>): Promise<string> {
    const writer = await this.#connect();
    const name = { schema: table.name.schema, name: MARKERS };
    const markers = qualified(name, writer);
    const create = `CREATE TABLE ${markers} (delivery char(20) PRIMARY KEY, outcome varchar(7) NOT NULL, decided_at timestamp DEFAULT CURRENT_TIMESTAMP)${this.dialect.markerOptions}`;
    if (!(await writer.exists(name))) {
      await writer.execute(create).catch(async (error: unknown) => {
        if (!(error instanceof PermanentError)) throw error;
        // A load into another table may have been quicker.
        if (await writer.exists(name)) return;
        throw new PermanentError(`${error.message}. Loadline records each load in a table. Have it made: ${create}`);
      });
    }
    // Past this step, an account that may not write markers could neither finish the delivery nor abort it.
    await writer.execute(`INSERT INTO ${markers} SELECT * FROM ${markers} WHERE false`);
    await journal.put(OPEN_NOTE);
    return markers;
  }

  async commit(delivery: Delivery<Table>, markers: string): Promise<{ written: number }> {
    await this.#alone(delivery.id, async (writer) => {
      const outcome = (await outcomeOf(writer, markers, delivery.id)) ?? (await this.#land(writer, markers, delivery));
      if (outcome !== 'landed') throw closed();
    });
    // A marker says `landed` only if the server counted every row.
    return { written: delivery.rows };
  }

  async runAfter({ id, journal }: Delivery<Table>): Promise<void> {
    if (this.options.after.length === 0) return;
    await this.#alone(id, async (writer) => {
      if (!(await journal.get(OPEN_NOTE))) throw closed();
      await runAfter(this.options.after, writer, journal, this.context);
    });
  }

  abort({ id, journal }: Delivery<Table>, markers: string): Promise<boolean> {
    return this.#alone(id, async (writer) => {
      await claim(writer, markers, id, 'aborted');
      return (await outcomeOf(writer, markers, id)) === 'aborted' && (await journal.get(OPEN_NOTE)) === true;
    });
  }

  async sweep({ id, journal }: Pick<Delivery<Table>, 'id' | 'journal'>, markers: string | undefined): Promise<void> {
    await journal.remove(OPEN_NOTE);
    if (markers === undefined) return;
    // A marker that stays harms nothing, so a server that is down does not keep the delivery open.
    await this.#alone(id, (writer) => writer.execute(`DELETE FROM ${markers} WHERE delivery = '${id}'`)).catch(() =>
      this.context.signal.throwIfAborted(),
    );
  }

  async #land(writer: Writer, markers: string, delivery: Delivery<Table>): Promise<Outcome | undefined> {
    const { before, mode, where } = this.options;
    const { replaced, partition, isPartitioned } = delivery.table;
    const columns = delivery.shape.columns as readonly WrittenColumn[];
    const table = qualified(delivery.table.name, writer);
    const staging = mode === 'upsert' ? `loadline_${delivery.id}` : undefined;
    if (!(await delivery.journal.get(OPEN_NOTE))) return undefined;
    await runBefore(before, writer, delivery, this.context);
    try {
      if (isPartitioned && partition.length > 0 && delivery.rows > 0) {
        await writer.addPartition(delivery.table.name, partition);
      }
      if (staging) await writer.stage(staging, table, columns);
      await writer.execute('START TRANSACTION');
      if (!(await claim(writer, markers, delivery.id, 'landed')) || !(await delivery.journal.get(OPEN_NOTE))) {
        await writer.execute('ROLLBACK');
        return await outcomeOf(writer, markers, delivery.id);
      }
      if (mode === 'overwrite') await writer.execute(`DELETE FROM ${table} WHERE ${replaced ?? 'true'}`);
      const loaded = delivery.rows === 0 ? 0 : await writer.load(staging ?? table, columns, delivery);
      if (loaded !== delivery.rows) {
        throw new PermanentError(
          `${formatCount(delivery.rows)} rows were sent, but the server counted ${formatCount(loaded)}. Look for a trigger that drops rows`,
        );
      }
      if (staging) await writer.merge(staging, table, columns, upsertKey(delivery.table, columns, this.options));
      const inside = where && Number(await firstValue(writer, `SELECT count(*) FROM ${table} WHERE ${replaced}`));
      if (typeof inside === 'number' && inside < loaded) {
        throw new PermanentError(
          `where is not true of ${formatCount(loaded - inside)} of the rows, so a rerun would load those twice. Widen it, or filter the input`,
        );
      }
      await writer.execute('COMMIT');
      return 'landed';
    } catch (error) {
      if (error?.constructor !== PermanentError) throw error;
      const effect = before.length > 0 ? 'No row was loaded, but before has run' : 'The table is unchanged';
      const message = messageOf(error).replace(/\.$/, '');
      const remedy = /no partition (of|for)/.test(message) ? ' Create the partition, by hand or in before.' : '';
      throw new PermanentError(`${message}.${remedy} ${effect}.`, { cause: error });
    }
  }

  async #connect(): Promise<Writer> {
    const writer = await this.dialect.connect();
    for (const sql of this.options.session) await writer.execute(sql);
    return writer;
  }

  /**
   * One session at a time works on a delivery, since the marker does not cover `before` and `after`: one attempt's TRUNCATE
   * could follow another's COMMIT. A frozen worker would keep its transaction open, so the live attempt ends its session.
   */
  async #alone<Result>(id: string, work: (writer: Writer) => Promise<Result>): Promise<Result> {
    const [writer, lock] = [await this.#connect(), `loadline_${id}`];
    for (const pause of EXIT_PAUSES_MS) {
      if (await writer.tryLock(lock)) {
        // A failure ends the attempt, and the connection with it.
        const result = await work(writer);
        await writer.unlock(lock);
        return result;
      }
      const holder = await writer.holder(lock);
      await this.context.fence();
      if (holder !== undefined) await writer.end(holder);
      await sleep(pause, undefined, { signal: this.context.signal });
    }
    throw new TransientError('The session of an earlier attempt has been ended, but is still rolling back.');
  }
}

export const transactionalSink = (options: Options, context: Context, dialect: TableDialect): Sink =>
  new TransactionalSink(options, context, dialect);
