import { sameName } from '../../workflows/definition/column-types.js';
import { PermanentError } from '../../workflows/definition/errors.js';
import type { Check } from '../../workflows/definition/job.js';
import { counted, formatCount } from '../../workflows/definition/units.js';
import type { Context } from '../context.js';
import type { RejectWriter } from '../ledger/rejects.js';
import type { StagedRows } from '../rows/chunk.js';
import { Engine } from '../rows/engine.js';
import { identifier } from '../rows/sql.js';
import { bindSelect, exposeInput } from '../rows/transforms/user-sql.js';

const OFFENDERS_KEPT = 1000;

export function requireCheckedColumns(checks: readonly Check[], columns: readonly { readonly name: string }[]): void {
  const missing = checks
    .flatMap(({ unique = [], notNull = [] }) => [...unique, ...notNull])
    .find((name) => !columns.some((known) => sameName(known.name, name)));
  if (missing === undefined) return;
  const names = columns.map(({ name }) => name).join(', ');
  throw new PermanentError(`A check names the column ${missing}, but the rows have ${names}.`);
}

/** Runs every check, keeps some of the rows that offend, and says what failed. */
export async function runChecks(
  checks: readonly Check[],
  input: StagedRows,
  rows: number,
  offenders: RejectWriter,
  context: Context,
): Promise<string[]> {
  requireCheckedColumns(checks, input.columns);
  const engine = await Engine.open(context);
  await exposeInput(engine, input, [], context);
  const failures: string[] = [];

  const expectNone = async (select: string, name: string | null, reason: string): Promise<void> => {
    const [total] = await engine.rows(`SELECT count(*) AS count FROM (${select})`);
    if (total?.count === 0n) return;
    failures.push(`${reason} (${counted(Number(total?.count), 'row')})`);
    const found = await engine.rows(
      `SELECT to_json("__ row")::VARCHAR AS data FROM (${select} LIMIT ${OFFENDERS_KEPT}) AS "__ row"`,
    );
    const nowhere = { file: null, line: null, offset: null, length: null };
    await offenders.add(
      found.map(({ data }) => ({ ...nowhere, column: name, reason: `Check failed: ${reason}.`, data: String(data) })),
    );
  };

  for (const { minRows = 0, maxRows = Infinity, unique, notNull = [], sql } of checks) {
    if (rows < minRows) failures.push(`minRows is ${formatCount(minRows)}, but there are ${formatCount(rows)}`);
    if (rows > maxRows) failures.push(`maxRows is ${formatCount(maxRows)}, but there are ${formatCount(rows)}`);
    if (unique) {
      const key = unique.map(identifier).join(', ');
      const same = unique
        .map((name) => `input.${identifier(name)} IS NOT DISTINCT FROM repeated.${identifier(name)}`)
        .join(' AND ');
      await expectNone(
        `SELECT input.* FROM input JOIN (SELECT ${key} FROM input GROUP BY ALL HAVING count(*) > 1) AS repeated ON ${same}`,
        unique.length === 1 ? (unique[0] ?? null) : null,
        `${unique.join(', ')} must be unique`,
      );
    }
    for (const name of notNull) {
      await expectNone(`SELECT * FROM input WHERE ${identifier(name)} IS NULL`, name, `${name} must not be NULL`);
    }
    if (sql !== undefined) {
      const {
        select,
        columns: [first, ...others],
      } = await bindSelect(engine, sql, context);
      if (first?.type !== 'BOOLEAN' || others.length > 0) {
        throw new PermanentError(`The check "${sql}" must select one true or false value.`);
      }
      const [verdict] = await engine.rows(`SELECT bool_and(holds IS TRUE) AS holds FROM (${select}) AS answers(holds)`);
      if (verdict?.holds !== true) failures.push(`"${sql}" is not true`);
    }
  }
  return failures;
}
