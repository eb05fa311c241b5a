import { mkdir } from 'node:fs/promises';
import { availableParallelism } from 'node:os';
import type { DuckDBConnection, DuckDBValue } from '@duckdb/node-api';
import pLimit from 'p-limit';
import { messageOf, PermanentError, TransientError } from '../../workflows/definition/errors.js';
import type { Context } from '../context.js';
import { withDetail } from '../details.js';
import { identifier, literal } from './sql.js';

/** A statement failed for what it says or what it read, so it would fail again. */
export class QueryError extends PermanentError {}

// A running query holds one of Node's I/O threads. One is always left for files and DNS.
const querySlots = pLimit(
  Math.max(1, Math.min(Number(process.env.UV_THREADPOOL_SIZE ?? 4) - 1, availableParallelism() + 1)),
);

const THREADS = Math.min(availableParallelism(), 8);
const MEMORY_PER_THREAD_MB = 256;

let openEngines = 0;

export type Row = Record<string, DuckDBValue>;

/** A private, in-memory DuckDB. It spills to the attempt's scratch folder and closes with the attempt. */
export class Engine {
  readonly #connection: DuckDBConnection;
  readonly #signal: AbortSignal;
  readonly #macros: string[] = [];
  #runsUsersSql: boolean = false;

  private constructor(connection: DuckDBConnection, signal: AbortSignal) {
    this.#connection = connection;
    this.#signal = signal;
  }

  /** The first instance in a process takes several times as long to open as the others. */
  static async load(): Promise<void> {
    const { DuckDBInstance } = await import('@duckdb/node-api');
    const instance = await DuckDBInstance.create();
    const connection = await instance.connect();
    await connection.run("SET TimeZone = 'UTC'; SELECT regexp_matches(now()::VARCHAR, '.')");
    connection.closeSync();
    instance.closeSync();
  }

  static async open(context: Pick<Context, 'timezone' | 'signal' | 'scratch' | 'defer'>): Promise<Engine> {
    const { DuckDBInstance } = await import('@duckdb/node-api');
    const spill = await context.scratch('spill');
    await mkdir(spill, { recursive: true });
    const instance = await DuckDBInstance.create(':memory:', {
      autoinstall_known_extensions: 'false',
      autoload_known_extensions: 'false',
      enable_external_file_cache: 'false',
      threads: String(THREADS),
      memory_limit: `${MEMORY_PER_THREAD_MB * (THREADS + 1)}MB`,
      temp_directory: spill,
    });
    const connection = await instance.connect();
    const interrupt = (): void => connection.interrupt();
    context.signal.addEventListener('abort', interrupt);
    openEngines++;
    context.defer(() => {
      openEngines--;
      context.signal.removeEventListener('abort', interrupt);
      connection.closeSync();
      instance.closeSync();
    });
    const engine = new Engine(connection, context.signal);
    await engine.run(`SET TimeZone = ${literal(context.timezone)}; SET Calendar = 'gregorian'`);
    return engine;
  }

  /** Shares the cores with the process's other engines. Threads that only take turns cost an eighth more time. */
  async takeFairShare(): Promise<void> {
    await this.run(`SET threads = ${Math.min(THREADS, Math.ceil(availableParallelism() / openEngines))}`);
  }

  /** From here on, statements reach only these files and folders. For engines that run users' SQL. */
  async confine(files: readonly string[], folders: readonly string[]): Promise<void> {
    this.#runsUsersSql = true;
    await this.run(`
      SET allowed_paths = [${files.map(literal).join(', ')}];
      SET allowed_directories = [${folders.map(literal).join(', ')}];
      SET enable_external_access = false;
      SET lock_configuration = true`);
  }

  /** `definition` is the arguments in parentheses, AS, and the body. */
  async defineMacro(name: string, definition: string): Promise<void> {
    this.#macros.push(definition);
    await this.run(`CREATE OR REPLACE MACRO ${identifier(name)}${definition}`);
  }

  /** Gives the number of rows that the statement wrote. */
  async run(sql: string): Promise<number> {
    return (await this.#query(sql, () => this.#connection.run(sql))).rowsChanged;
  }

  /** For small results: every row becomes an object. */
  async rows(sql: string): Promise<Row[]> {
    return (await this.#query(sql, () => this.#connection.runAndReadAll(sql))).getRowObjects();
  }

  /** A result of any size, a few thousand rows at a time. Run nothing else on this engine meanwhile. */
  async *stream(sql: string): AsyncGenerator<DuckDBValue[][]> {
    const result = await this.#query(sql, () => this.#connection.stream(sql));
    for (;;) {
      const chunk = await this.#query(sql, () => result.fetchChunk());
      if (!chunk || chunk.rowCount === 0) return;
      yield chunk.getRows();
    }
  }

  /** The names and DuckDB types of a query's columns. */
  async describe(select: string): Promise<{ name: string; type: string }[]> {
    const columns = await this.rows(`DESCRIBE ${select}`);
    return columns.map((column) => ({ name: String(column.column_name), type: String(column.column_type) }));
  }

  #query<Result>(sql: string, query: () => Promise<Result>): Promise<Result> {
    return querySlots(async () => {
      this.#signal.throwIfAborted();
      try {
        return await query();
      } catch (error) {
        this.#signal.throwIfAborted();
        throw await this.#explain(sql, messageOf(error));
      }
    });
  }

  /** DuckDB quotes the value at fault, so its message is passed on only where no row can have been part of it. */
  async #explain(sql: string, message: string): Promise<Error> {
    if (/^(IO Error|[^'"]*No space left)/.test(message)) return new TransientError(message);
    const [, kind = 'Error', said = ''] = /^([A-Za-z ]+ Error): (.*)/s.exec(message) ?? [];
    const isRaisedConstant = [sql, ...this.#macros].some((text) => text.includes(`error(${literal(said)})`));
    if (isRaisedConstant || kind === 'Out of Memory Error') return new QueryError(message);
    // What fails again without being run is a fault of the statement.
    const fault = await this.#connection.prepare(sql).then((prepared) => prepared.destroySync(), messageOf);
    if (fault === message) return new QueryError(message);
    const advice = this.#runsUsersSql && kind === 'Conversion Error' ? ' TRY_CAST gives NULL for such a value.' : '';
    return withDetail(new QueryError(`The SQL failed on a row: ${kind}.${advice}`), {
      title: "DuckDB's message",
      text: message.replace(/\s*\nLINE \d+:.*/s, ''),
    });
  }
}
