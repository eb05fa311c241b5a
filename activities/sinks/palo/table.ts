/** What a Doris table looks like, and which values its columns keep unaltered. */
import { type Column, type ColumnType, parseType, STRING } from '../../../workflows/definition/column-types.js';
import { PermanentError } from '../../../workflows/definition/errors.js';
import { mysqlIdentifier } from '../../databases/mysql.js';
import type { Rule } from '../../rows/projection.js';
import { literal } from '../../rows/sql.js';
import type { Frontend, PaloOptions } from './frontend.js';

export interface PaloColumn extends Column {
  /** Doris's own name for the type, in lowercase and without its version, such as `datetime(3)`. */
  readonly declared: string;
  readonly takesNull: boolean;
  readonly hasDefault: boolean;
}

export interface PaloTable {
  readonly all: readonly PaloColumn[];
  /** Those that the job fills, in its order. */
  readonly columns: readonly PaloColumn[];
  readonly partitioning?: { readonly kind: 'range' | 'list'; readonly keys: readonly PaloColumn[] } | undefined;
  /** Rows with the same key become one, so the table may count fewer than were loaded. */
  readonly mergesRows: boolean;
}

function parseDeclared(declared: string): { kind: string; size: number | undefined; scale: number } {
  const [, kind = '', size, scale = 0] = /^([a-z_]+)(?:\((\d+)(?:,(\d+))?\))?/.exec(declared) ?? [];
  return { kind, size: size === undefined ? undefined : Number(size), scale: Number(scale) };
}

/** A type that Loadline lacks travels as text, which Doris parses strictly. Lengths are rules: Doris counts bytes. */
function typeOf(declared: string): ColumnType {
  const { kind } = parseDeclared(declared);
  return parseType(kind === 'decimal' ? declared : kind) ?? STRING;
}

export const isWholeNumber = ({ declared }: PaloColumn): boolean => /^(tiny|small|big|large)?int\b/.test(declared);

/** Sketches are made by a function in the load's column list; no text converts to them. */
export const isSketch = ({ declared }: PaloColumn): boolean => /^(bitmap|hll|quantile_state|agg_state)/.test(declared);

function typeRules({ declared, type }: PaloColumn): Rule[] {
  const { kind, size, scale } = parseDeclared(declared);
  const rule = (broken: Rule['broken'], what: string): Rule[] => [
    { broken, reason: `${what} for Doris's ${declared}.` },
  ];
  const spelled = (value: string, pattern: string): string => `regexp_full_match(${value}, ${literal(pattern)})`;
  const inCalendar = rule(
    (value) => `${value} < DATE '0001-01-01' OR ${value} >= DATE '10000-01-01'`,
    'The year is out of range',
  );
  switch (kind) {
    case 'varchar':
    case 'char':
      return size === undefined ? [] : rule((value) => `strlen(${value}) > ${size}`, 'The text has too many bytes');
    case 'float':
    case 'double':
      return rule((value) => `NOT isfinite(${value})`, 'NaN and infinity are no values');
    case 'date':
      return inCalendar;
    case 'datetime': {
      const isRounded = (value: string): string => `epoch_us(${value}) % ${10 ** (6 - (size ?? 0))} <> 0`;
      return [...inCalendar, ...rule(isRounded, 'The seconds have too many decimals')];
    }
    case 'largeint':
      return rule(
        (value) =>
          `NOT ${spelled(value, '[+-]?\\d+')} OR (${value} IS NOT NULL AND TRY_CAST(${value} AS HUGEINT) IS NULL)`,
        'The value is not a whole number in range',
      );
    case 'decimal': {
      const pattern = `[+-]?0*(0|\\d{1,${Math.max((size ?? 0) - scale, 1)}})(\\.\\d{0,${scale}}0*)?`;
      return type.kind === 'decimal' ? [] : rule((value) => `NOT ${spelled(value, pattern)}`, 'The value is not exact');
    }
    case 'json':
    case 'jsonb':
      return rule((value) => `NOT json_valid(${value})`, 'The text is not valid');
    default:
      return [];
  }
}

export function rulesOf(column: PaloColumn): Rule[] {
  const notNull: Rule = { broken: (value) => `${value} IS NULL`, reason: 'The column is NOT NULL.' };
  return [...(column.takesNull ? [] : [notNull]), ...typeRules(column)];
}

export async function readTable(frontend: Frontend, { database, table, columns }: PaloOptions): Promise<PaloTable> {
  // An unknown database is refused here, and must not pass for a missing table.
  await frontend.connect();
  const described = await frontend.query(`DESC ${mysqlIdentifier(table)}`).catch((error: unknown) => {
    if (!(error instanceof PermanentError && /unknown table|does(n't| not) exist/i.test(error.message))) throw error;
    throw new PermanentError(`The table ${database}.${table} does not exist. Create it, then retry the run.`);
  });
  const all = described.map((field): PaloColumn => {
    const declared = String(field.Type)
      .toLowerCase()
      .replace(/^(date|datetime|decimal)v\d| /g, '$1');
    const isGenerated = /auto_increment|generated/i.test(field.Extra ?? '');
    return {
      name: String(field.Field),
      type: typeOf(declared),
      declared,
      takesNull: /^yes$/i.test(field.Null ?? '') || isGenerated,
      hasDefault: field.Default !== null,
    };
  });
  const named = (name: string): PaloColumn => {
    const column = all.find((other) => other.name.toLowerCase() === name.toLowerCase());
    if (column) return column;
    throw new PermanentError(
      `The table ${database}.${table} has no column ${name}. Its columns are ${all.map((other) => other.name).join(', ')}.`,
    );
  };
  const [created] = await frontend.query(`SHOW CREATE TABLE ${mysqlIdentifier(table)}`);
  const definition = created?.['Create Table'] ?? '';
  const [, kind, expression = ''] = /^(?:AUTO )?PARTITION BY (RANGE|LIST) ?\((.*)\)/m.exec(definition) ?? [];
  const keys = [...expression.matchAll(/`([^`]+)`/g)].map(([, name = '']) => named(name));
  return {
    all,
    columns: columns ? [...new Set(columns.map(named))] : all,
    partitioning: kind ? { kind: kind === 'RANGE' ? 'range' : 'list', keys } : undefined,
    mergesRows: /^(UNIQUE|AGGREGATE|PRIMARY) KEY/m.test(definition),
  };
}
