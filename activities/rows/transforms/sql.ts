import { repeatedName } from '../../../workflows/definition/column-types.js';
import { PermanentError } from '../../../workflows/definition/errors.js';
import type { Context } from '../../context.js';
import { queryChunk, type StagedRows } from '../chunk.js';
import { type TypedField, typedField } from '../duckdb-types.js';
import { Engine } from '../engine.js';
import { stagedRows } from '../staged-rows.js';
import type { Transform } from './index.js';
import { exposeInput, userSelect, withoutValues } from './user-sql.js';

export function sqlTransform(sql: string): Transform {
  async function bind(
    engine: Engine,
    input: StagedRows,
    folders: readonly string[],
    context: Context,
  ): Promise<{ select: string; fields: TypedField[] }> {
    await exposeInput(engine, input, folders, context);
    const select = await userSelect(engine, sql, context);
    const fields = (await engine.describe(select)).map(typedField);
    const repeated = repeatedName(fields.map(({ name }) => name));
    if (repeated) throw new PermanentError(`The SQL gives two columns named ${repeated}. Rename one with AS.`);
    return { select, fields };
  }
  return {
    async columns(input, context) {
      const { fields } = await bind(await Engine.open(context), stagedRows([], input), [], context);
      return fields.map(({ name, type }) => ({ name, type }));
    },
    async *run(input, context) {
      const { select, fields } = await bind(context.engine, input, [context.workspace], context);
      const chunk = queryChunk(
        context.engine,
        `SELECT ${fields.map((field) => field.sql).join(', ')} FROM (${select})`,
        fields.map(({ field }) => field),
      );
      yield {
        ...chunk,
        inspect: () => chunk.inspect().catch((error: unknown) => Promise.reject(withoutValues(error))),
      };
    },
  };
}
