/** PostgreSQL's column types as Loadline's, each with the rules that keep the server from altering a value. */
import { isText } from '../../../workflows/definition/column-types.js';
import { postgresType, splitPostgresType } from '../../databases/postgres-types.js';
import type { Rule } from '../../rows/projection.js';
import {
  atMostBytes,
  ELEMENTS_FIT_FLOAT,
  FOUR_DIGIT_YEAR,
  inRepertoire,
  matching,
  NO_REPEATED_KEYS,
  secondDecimals,
  secondDecimalsInText,
  VALID_JSON,
  wideDecimal,
} from './rules.js';
import type { StoredType, TableColumn } from './table.js';

const NO_NUL: Rule = {
  broken: (value) => `contains(${value}, chr(0))`,
  reason: 'PostgreSQL cannot store the character U+0000.',
};

/** The server would drop a date or an offset. */
const TIME_ALONE = matching(
  '(?i)\\s*[\\d:.]+\\s*([ap]m\\s*)?',
  'Write a time such as 23:59:59, with no date or offset.',
);

/** The catalog's own types, which cut text short without a word. */
const TRUNCATING: readonly string[] = ['name', '"char"', 'name[]', '"char"[]'];

function textRules(name: string, [size, scale = 0]: readonly number[]): Rule[] {
  if (name === 'time without time zone') return [TIME_ALONE, secondDecimalsInText(size ?? 6)];
  if (/^(time with|timestamp with|interval|ts(tz)?(multi)?range)/.test(name)) return [secondDecimalsInText(size ?? 6)];
  if (name === 'json') return [VALID_JSON];
  if (name === 'jsonb') return [VALID_JSON, NO_REPEATED_KEYS];
  if (name === 'real[]') return [ELEMENTS_FIT_FLOAT];
  if (name === 'uuid') return [matching('(?i)\\{?([0-9a-f]{4}-?){7}[0-9a-f]{4}\\}?', 'The value is not a UUID.')];
  if (name === 'bit') return [matching(`[01]{${size ?? 1}}`, `Write ${size ?? 1} bits, each as 0 or 1.`)];
  if (name !== 'numeric') return [];
  if (size !== undefined) return [wideDecimal(size, scale)];
  return [
    matching('(?i)\\s*([+-]?((\\d+\\.?\\d*|\\.\\d+)(e[+-]?\\d+)?|inf(inity)?)|nan)\\s*', 'The value is not a number.'),
  ];
}

export function postgresStoredType({ declared, charset, repertoire }: TableColumn): StoredType | undefined {
  const { name, sizes } = splitPostgresType(declared);
  const [size] = sizes;
  const type = postgresType(declared);
  const roundsToFit = name === 'numeric' && size !== undefined && ((sizes[1] ?? 0) < 0 || (sizes[1] ?? 0) > size);
  if (!type || TRUNCATING.includes(name) || roundsToFit) return undefined;
  const characters = [NO_NUL, ...inRepertoire(charset, repertoire)];
  if (/^character( varying)?$/.test(name) && size) {
    // SQL_ASCII takes each byte for a character.
    const length = charset === 'SQL_ASCII' ? atMostBytes('strlen', size) : [];
    return { type: { kind: 'varchar', length: size }, rules: [...characters, ...length] };
  }
  if (isText(type)) return { type, rules: [...characters, ...textRules(name, sizes)] };
  if (type.kind === 'date') return { type, rules: [FOUR_DIGIT_YEAR] };
  return { type, rules: name.startsWith('timestamp') ? [FOUR_DIGIT_YEAR, ...secondDecimals(size ?? 6)] : [] };
}
