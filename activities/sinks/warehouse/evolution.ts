import { type Column, isText, sameName, typeName } from '../../../workflows/definition/column-types.js';
import { PermanentError } from '../../../workflows/definition/errors.js';

const show = ({ name, type }: Column): string => `${name} ${typeName(type)}`;

/** The table's columns after a load that wants `wanted`. Columns may be added, and nothing else. */
export function evolve(
  table: string,
  existing: readonly Column[],
  wanted: readonly Column[],
  isDeclared: boolean,
): Column[] {
  const added = wanted.filter(({ name }) => !existing.some((column) => sameName(column.name, name)));
  const changes = existing.flatMap((column) => {
    const next = wanted.find(({ name }) => sameName(name, column.name));
    if (!next) return [`  - ${show(column)}`];
    // Text that nobody gave a type is converted to the table's.
    const fits = typeName(next.type) === typeName(column.type) || (!isDeclared && next.type.kind === 'string');
    return fits || (!isDeclared && isText(next.type) && isText(column.type))
      ? []
      : [`  ~ ${show(column)} → ${typeName(next.type)}`];
  });
  if (changes.length === 0) return [...existing, ...added];
  throw new PermanentError(
    [
      `The columns differ from those of the table ${table}, and only adding columns is allowed:`,
      ...changes,
      ...added.map((column) => `  + ${show(column)}`),
      "List the table's own columns under to.columns to convert to them, or load into a new table.",
    ].join('\n'),
  );
}
