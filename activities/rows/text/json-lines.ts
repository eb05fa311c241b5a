import type { Column } from '../../../workflows/definition/column-types.js';
import { literal } from '../sql.js';
import { type TextLayout, textField } from './layout.js';

/** One JSON object a line, with a key for each column. */
export function jsonLayout(columns: readonly Column[]): TextLayout {
  const line = textField(0);
  const pointer = (name: string): string => literal(`/${name.replaceAll('~', '~0').replaceAll('/', '~1')}`);
  return {
    dialect: {},
    fieldCount: 1,
    values: columns.map(({ name }) => `TRY(json_extract_string(${line}, ${pointer(name)}))`),
    problem: `CASE WHEN TRY(json_type(${line})) = 'OBJECT' THEN NULL ELSE 'The line is not a JSON object.' END`,
  };
}
