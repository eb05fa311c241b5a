import { messageOf } from '../../workflows/definition/errors.js';

/** Why a schedule is not valid, if it is not. */
export async function cronProblem(expression: string): Promise<string | undefined> {
  if (expression.trim().split(/\s+/).length !== 5)
    return 'Write five fields: minute, hour, day, month and weekday, as in "30 2 * * *".';
  const { CronExpressionParser } = await import('cron-parser');
  try {
    CronExpressionParser.parse(expression);
    return undefined;
  } catch (error) {
    return `This is not a cron expression: ${messageOf(error)}.`;
  }
}
