/** The log of filtered rows that a reply's `ErrorURL` leads to. */
import type { Row, Table } from './cluster.js';
import type { Profile } from './profiles.js';

const LEAST_WIDTH = 15;

export const logEntry = ({ hasRowScanner }: Profile, reason: string, line: string) =>
  `Reason: ${reason}. src line${hasRowScanner ? ':' : ''} [${line}]; `;

/** A block as Doris dumps it for debugging: a table whose cells are cut to the width of their headings. */
function drawn({ columns }: Table, row: Row, rowsInBlock: number) {
  const headings = columns.map(({ type, nullable }) => `(${nullable ? `Nullable(${type})` : type})`);
  const widths = headings.map(({ length }) => Math.max(length, LEAST_WIDTH));
  const border = `+${widths.map((width) => '-'.repeat(width)).join('+')}+\n`;
  const line = (cells: string[]) => `|${cells.join('|')}|\n`;
  const cut = (text: string, width: number) => (text.length > width ? `${text.slice(0, width - 3)}...` : text);
  return [
    border,
    line(headings.map((heading, at) => heading.padEnd(widths[at]))),
    border,
    line(row.map((value, at) => cut(value ?? 'NULL', widths[at]).padStart(widths[at]))),
    border,
    rowsInBlock > 1 ? `${rowsInBlock} rows in block, only show first 1 rows.\n` : '',
  ].join('');
}

/** The source line is long gone by the time that a row looks for its partition. */
export function noPartitionEntry(profile: Profile, table: Table, row: Row, rowsInBlock: number) {
  const tuple = profile.hasRowScanner
    ? `(${row.map((value) => value ?? 'null').join(' ')})`
    : `\n${drawn(table, row, rowsInBlock)}`;
  return logEntry(profile, `no partition for this tuple. tuple=${tuple}`, '');
}
