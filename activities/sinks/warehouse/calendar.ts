import type { ColumnType } from '../../../workflows/definition/column-types.js';
import type { Rule } from '../../rows/projection.js';
import type { Storage } from './definition.js';

const outside = (first: string, last: string): Rule => ({
  broken: (value) => `(${value} < '${first}' OR ${value}::DATE > '${last}')`,
  reason: `Hive would read back another time: this table keeps those from ${first} to ${last}.`,
});

const SKIPPED_DAYS: Rule = {
  broken: (value) => `(${value} BETWEEN '1582-10-05' AND '1582-10-14')`,
  reason: "Hive would store another day: ORC's calendar has no 5 to 14 October 1582.",
};

const LAST_SECOND_OF_1969: Rule = {
  broken: (value) => `(${value} > '1969-12-31 23:59:59' AND ${value} < '1970-01-01')`,
  reason: 'Hive would store another time: ORC moves a fraction of the last second of 1969 into 1970.',
};

/** The days and times that Hive would alter. It reads a Parquet timestamp before October 1582 as a Julian one. */
export function calendarRules({ kind }: ColumnType, { format }: Storage): Rule[] {
  if (kind !== 'date' && kind !== 'timestamp') return [];
  const first = kind === 'timestamp' && format !== 'text' ? '1582-10-15' : '0001-01-01';
  const ofOrc = kind === 'date' ? SKIPPED_DAYS : LAST_SECOND_OF_1969;
  return [outside(first, '9999-12-31'), ...(format === 'other' ? [ofOrc] : [])];
}
