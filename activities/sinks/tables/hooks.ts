/** A table target's `before` and `after`. Both run outside the load's transaction, since MySQL's DDL commits. */
import { messageOf, PermanentError } from '../../../workflows/definition/errors.js';
import type { Context } from '../../context.js';
import type { Journal } from '../../ledger/journal.js';
import type { Session } from '../index.js';
import { type Delivery, RESOLUTION_NOTE, type Resolution } from '../sink.js';

type Progress = 'done' | 'refused';

/** Call it only while the rows are known not to have landed, and cannot land meanwhile: it may well empty the table. */
export async function runBefore(
  statements: readonly string[],
  session: Session,
  delivery: Pick<Delivery<unknown>, 'noteLastingChange'>,
  context: Context,
): Promise<void> {
  // Even a statement that is refused may have done part of its work, as a procedure can.
  if (statements.length > 0) await delivery.noteLastingChange();
  for (const [index, sql] of statements.entries()) {
    await context.fence();
    await session.execute(sql).catch((error: unknown) => {
      if (!(error instanceof PermanentError)) throw error;
      throw new PermanentError(`Statement ${index + 1} of before was refused: ${messageOf(error)}`, { cause: error });
    });
  }
}

/** Runs the statements that have not run yet. One that is refused keeps the delivery open until it runs or is given up. */
export async function runAfter(
  statements: readonly string[],
  session: Session,
  journal: Journal,
  context: Context,
): Promise<void> {
  for (const [index, sql] of statements.entries()) {
    const note = `after-${index}`;
    const earlier = await journal.get<Progress>(note);
    if (earlier === 'done') continue;
    const isSkipped = earlier === 'refused' && (await journal.get<Resolution>(RESOLUTION_NOTE)) === 'landed';
    await context.fence();
    try {
      if (!isSkipped) await session.execute(sql);
    } catch (error) {
      if (!(error instanceof PermanentError)) throw error;
      // An answer to an earlier question must not skip this statement.
      await journal.remove(RESOLUTION_NOTE);
      await journal.put(note, 'refused' satisfies Progress);
      throw new PermanentError(
        `The rows have landed, but statement ${index + 1} of after was refused: ${messageOf(error).replace(/\.$/, '')}. Retry the run once the server would take it, or skip it with loadline resolve ${context.run.id} --landed.`,
        { cause: error },
      );
    }
    await journal.put(note, 'done' satisfies Progress);
  }
}
