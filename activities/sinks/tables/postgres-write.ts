/** The statements of a load's transaction in PostgreSQL. */
import type { TargetOptions } from '../../../workflows/definition/connectors/index.js';
import { PermanentError } from '../../../workflows/definition/errors.js';
import { counted } from '../../../workflows/definition/units.js';
import type { Context } from '../../context.js';
import { firstValue } from '../../databases/database.js';
import { qualified } from '../../databases/names.js';
import { descendantsOf, oidOf, type Traits, traitsOf, uniqueKeys } from './postgres-catalog.js';
import { lockLoadedRows } from './postgres-locks.js';
import { advanceSequences } from './postgres-sequences.js';
import type { PostgresSession } from './postgres-session.js';
import { checkCount, countReplaced, refuseHarmfulUpdates, sameKey } from './safeguards.js';
import { columnList, deliveredBytes, ROW_NUMBER, type Table, type TableLoad, type Writer } from './writer.js';

type Options = TargetOptions<'postgres'>;
type PostgresWriter = PostgresSession & Writer;

const routedOverwrite = ({ table }: Options): PermanentError =>
  new PermanentError(
    `A trigger can route the rows of ${table} to tables that inherit from it, and an overwrite leaves those alone. If their rows are to be replaced too, set cascade: true.`,
  );

/** COPY is refused under row security, and cannot merge or check what a column's size would cut. */
export const needsStaging = ({ key, columns }: TableLoad, { hasRowSecurity }: Traits): boolean =>
  key.length > 0 || hasRowSecurity || columns.some(({ stagedAs }) => stagedAs);

export async function checkPostgresOverwrite(session: PostgresSession, table: Table, options: Options): Promise<void> {
  const { hasHeirs, hasInsertTrigger, hasRowSecurity } = await traitsOf(session, table.name);
  if (hasHeirs && hasInsertTrigger && !options.cascade) throw routedOverwrite(options);
  if (!hasRowSecurity) return;
  const name = qualified(table.name, session);
  if (!(await session.permits(`SELECT count(*) FROM ${name}`))) {
    throw new PermanentError(
      `Under row security an overwrite counts what it replaced. Have this run: GRANT SELECT ON ${name} TO ${options.user}`,
    );
  }
  if (table.replaced !== undefined) return;
  // A policy that holds rows back shows in the plan as a condition.
  if (/(Filter|Cond)":/.test((await firstValue(session, `EXPLAIN (FORMAT json) DELETE FROM ${name}`)) ?? '')) {
    throw new PermanentError(
      `Row security may keep ${options.user} from replacing all of ${options.table}. Name its own rows with where or partition, or use an account with BYPASSRLS.`,
    );
  }
}

/** Selecting from a NULL of the table's type gives its columns' types and collations, and needs no grant. */
async function stage(session: PostgresSession, { table, staging, columns }: TableLoad): Promise<void> {
  const fields = columns.map(({ name, stagedAs }) => {
    const column = session.identifier(name);
    return `${stagedAs ? `NULL::${stagedAs}` : `(NULL::${table}).${column}`} AS ${column}`;
  });
  await session.execute(`CREATE TEMP TABLE ${staging} ON COMMIT DROP AS SELECT ${fields.join(', ')} LIMIT 0;
    ALTER TABLE ${staging} ADD ${ROW_NUMBER} bigserial`);
}

/** Gives the staged columns their real types, unless that would round or cut a value. */
async function narrow(session: PostgresSession, { staging, columns }: TableLoad): Promise<void> {
  for (const { name, declared, stagedAs } of columns.filter((column) => column.stagedAs)) {
    const column = session.identifier(name);
    const sql = `SELECT count(*) FROM ${staging} WHERE ${column}::${declared}::${stagedAs} <> ${column}`;
    const altered = Number(await firstValue(session, sql));
    if (altered > 0) {
      const spelling = stagedAs === 'text' ? ', spelled as PostgreSQL prints them' : '';
      throw new PermanentError(
        `The type ${declared} of ${name} would alter ${counted(altered, 'value')}. Give it values that fit${spelling}`,
      );
    }
    await session.execute(`ALTER TABLE ${staging} ALTER ${column} TYPE ${declared} USING ${column}::${declared}`);
  }
}

/** Of staged rows that share a key, the last wins. */
async function merge(writer: PostgresWriter, load: TableLoad, own: string, options: Options): Promise<void> {
  const { delivery, table, staging, columns, key } = load;
  const differ = (old: string, fresh: string): string => `${old}::text IS DISTINCT FROM ${fresh}::text`;
  await refuseHarmfulUpdates(writer, { ...load, table: own }, options, differ);
  const [names, keyNames] = [columnList(columns, writer), key.map(writer.identifier).join(', ')];
  const latest = `SELECT DISTINCT ON (${keyNames}) ${names} FROM ${staging} ORDER BY ${keyNames}, ${ROW_NUMBER} DESC`;
  const insert = `INSERT INTO ${table} (${names}) OVERRIDING SYSTEM VALUE`;
  const updates = columns
    .filter(({ name, identifiesRow }) => !key.includes(name) && !identifiesRow)
    .map(({ name }) => `${writer.identifier(name)} = excluded.${writer.identifier(name)}`)
    .join(', ');
  const isDeferrable = (await uniqueKeys(writer, oidOf(delivery.table.name, writer))).some(
    (index) => index[0].indimmediate === 'f' && index.every(({ attname }) => key.includes(String(attname))),
  );
  if (!isDeferrable) {
    const action = updates ? `UPDATE SET ${updates}` : 'NOTHING';
    return writer.execute(`${insert} ${latest} ON CONFLICT (${keyNames}) DO ${action}`);
  }
  // ON CONFLICT cannot use a deferrable key.
  const [incoming, matches] = [`(${latest}) excluded`, sameKey(key, writer, 't', 'excluded')];
  if (updates) {
    const found = Number(await firstValue(writer, `SELECT count(*) FROM ${own} t JOIN ${incoming} ON ${matches}`));
    checkCount(found, await writer.change(`UPDATE ${own} t SET ${updates} FROM ${incoming} WHERE ${matches}`));
  }
  await writer.execute(`${insert} SELECT * FROM ${incoming} WHERE NOT EXISTS (SELECT FROM ${own} t WHERE ${matches})`);
}

export async function writePostgres(
  writer: PostgresWriter,
  load: TableLoad,
  options: Options,
  context: Context,
): Promise<void> {
  const { delivery, table, staging, columns } = load;
  const { mode, cascade, where } = options;
  await lockLoadedRows(writer, delivery.table, mode !== 'upsert' && where === undefined);
  const traits = await traitsOf(writer, delivery.table.name);
  const own = traits.mayHaveHeirs ? `ONLY ${table}` : table;
  const replaceable = cascade ? table : own;
  const [names, isStaged] = [columnList(columns, writer), needsStaging(load, traits)];

  /** A row that a trigger puts in an heir is missing from the statement's count, but not from the heir's statistics. */
  async function insertedIntoHeirs(): Promise<number> {
    if (!traits.mayHaveHeirs || !(traits.hasHeirs || traits.hasInsertTrigger)) return 0;
    const heirs = descendantsOf(oidOf(delivery.table.name, writer));
    const sql = `SELECT coalesce(sum(pg_stat_get_xact_tuples_inserted(inhrelid)), 0) FROM (${heirs}) AS heirs`;
    return Number(await firstValue(writer, sql));
  }

  async function insert(): Promise<number> {
    const copy = `COPY ${isStaged ? staging : table} (${names}) FROM STDIN CSV`;
    if (!isStaged) return writer.copy(copy, deliveredBytes(delivery, context));
    await stage(writer, load);
    checkCount(delivery.rows, await writer.copy(copy, deliveredBytes(delivery, context)));
    await narrow(writer, load);
    if (mode === 'upsert') return merge(writer, load, own, options).then(() => delivery.rows);
    return writer.change(`INSERT INTO ${table} (${names}) OVERRIDING SYSTEM VALUE SELECT ${names} FROM ${staging}`);
  }

  if (mode === 'overwrite')
    await writer.execute(`DELETE FROM ${replaceable} WHERE ${delivery.table.replaced ?? 'true'}`);
  if (delivery.rows > 0) {
    const earlier = await insertedIntoHeirs();
    const inserted = await insert();
    const routed = (await insertedIntoHeirs()) - earlier;
    if (routed > 0 && mode === 'overwrite' && !cascade) throw routedOverwrite(options);
    if (routed > 0 && mode === 'upsert') {
      throw new PermanentError(
        `A trigger routes the rows of ${options.table} to tables that inherit from it, where an upsert cannot find them. Upsert into one of those, or use overwrite`,
      );
    }
    // A trigger may also copy each row to an heir, and let it through.
    if (inserted !== delivery.rows) checkCount(delivery.rows, inserted + routed);
  }
  if (mode === 'overwrite' && (where !== undefined || traits.hasRowSecurity)) {
    const inside = await countReplaced(writer, { ...load, table: replaceable }, options);
    if (traits.hasRowSecurity && inside !== delivery.rows) {
      throw new PermanentError(
        `Row security keeps ${options.user} from seeing or deleting rows that the overwrite replaces. Give it a policy FOR ALL on them`,
      );
    }
  }
  if (delivery.rows > 0) await advanceSequences(writer, load, isStaged ? staging : table);
}
