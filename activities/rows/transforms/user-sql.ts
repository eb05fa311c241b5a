import { PermanentError } from '../../../workflows/definition/errors.js';
import type { Context } from '../../context.js';
import type { StagedRows } from '../chunk.js';
import type { Engine } from '../engine.js';
import { literal } from '../sql.js';

/** Readies an engine for users' SQL: it sees `input`, and no file but those rows and the folders given. */
export async function exposeInput(
  engine: Engine,
  input: StagedRows,
  folders: readonly string[],
  _context: Context,
): Promise<void> {
  await engine.run(`CREATE VIEW input AS ${input.select}`);
  await engine.confine(input.files, folders);
}

/** Checks that the text is one SELECT, and gives it in a form that can stand inside parentheses. */
export async function userSelect(engine: Engine, sql: string, _context: Context): Promise<string> {
  const [row] = await engine.rows(`SELECT json_serialize_sql(${literal(sql)})::VARCHAR AS tree`);
  const tree: { error: boolean; error_message?: string; statements?: unknown[] } = JSON.parse(String(row?.tree));
  if (tree.error) throw new PermanentError(`The SQL is not a valid SELECT: ${tree.error_message}`);
  if (tree.statements?.length !== 1) throw new PermanentError('The SQL must be one SELECT over the table input.');
  return `${sql.replace(/;\s*$/, '')}\n`;
}
