/** A table target's `before` and `after`. Both run outside the load's transaction, since MySQL's DDL commits. */
import { messageOf, PermanentError } from '../../../workflows/definition/errors.js';
import type { Context } from '../../context.js';
import type { Journal } from '../../ledger/journal.js';
import type { Session } from '../index.js';

/** Call it only while the rows are known not to have landed, and cannot land meanwhile: it may well empty the table. */
export async function runBefore(statements: readonly string[], session: Session, context: Context): Promise<void> {
  for (const [index, sql] of statements.entries()) {
    await context.fence();
    await session.execute(sql).catch((error: unknown) => {
      if (!(error instanceof PermanentError)) throw error;
      throw new PermanentError(`Statement ${index + 1} of before was refused: ${messageOf(error)}`);
    });
  }
}

/**
 * Runs the statements that have not run yet. A refusal fails the run once. Whoever finishes the delivery tries again, and
 * then gives the rest up: the delivery keeps the SQL that it began with, and a mistake in it must not block the table.
 */
export async function runAfter(
  statements: readonly string[],
  session: Session,
  journal: Journal,
  context: Context,
): Promise<void> {
  for (const [index, sql] of statements.entries()) {
    const note = `after-${index}`;
    const earlier = await journal.get<'done' | 'refused'>(note);
    if (earlier === 'done') continue;
    await context.fence();
    try {
      await session.execute(sql);
    } catch (error) {
      if (!(error instanceof PermanentError)) throw error;
      if (earlier === 'refused') return;
      await journal.put(note, 'refused');
      throw new PermanentError(
        `The rows have landed, but statement ${index + 1} of after was refused: ${messageOf(error)}. The next run tries it once more, and goes on whatever comes of that.`,
      );
    }
    await journal.put(note, 'done');
  }
}
