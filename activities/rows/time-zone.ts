/** An instant and a clock time meet only in a zone. Where the job names none, UTC is not assumed: the load stops. */
import { literal } from './sql.js';

/** The DuckDB variable that every engine sets. It is a constant to the planner, so a job with a zone pays nothing. */
export const LACKS_TIMEZONE = 'lacks_timezone';

export const askForTimezone = (subject: string): string =>
  `${subject} needs a time zone, to convert between an instant and a clock time. Set timezone, such as Asia/Shanghai or UTC, in the job or in loadline.yaml.`;

/** `sql`, which depends on the zone. Without one, the statement fails at the first row of which `when` is true. */
export function inJobZone(sql: string, when: string, column: string | undefined): string {
  const message = askForTimezone(column === undefined ? 'A value' : `Column ${column}`);
  return `CASE WHEN getvariable('${LACKS_TIMEZONE}') AND ${when} THEN error(${literal(message)}) ELSE ${sql} END`;
}
