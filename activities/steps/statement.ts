import type { StepRef } from '../../workflows/definition/contract.js';
import { messageOf, PermanentError, UnknownOutcomeError } from '../../workflows/definition/errors.js';
import { statement } from '../../workflows/definition/job.js';
import type { Attempt } from '../attempt.js';
import { digest } from '../digest.js';
import { Journal } from '../ledger/journal.js';
import type { State } from '../ledger/state.js';
import { openSession } from '../sinks/index.js';
import { join } from '../stores/store.js';
import { openScope } from './scope.js';

/** A statement has no label to ask about, so its own notes are all that says whether it ran. */
export const STATEMENT_NOTE = { sent: 'sent', done: 'done' } as const;

export const statementJournal = ({ store, root }: State, run: string, step: string): Journal =>
  new Journal({ store, root: join(root, 'statements', digest(run), digest(step)) });

export async function runStatement(attempt: Attempt, ref: StepRef): Promise<void> {
  const { spec, state, context, resolve } = await openScope(attempt, ref.step, ref.run, ref.state);
  const { sql, connection, repeatable } = resolve(statement, spec.definition);
  const journal = statementJournal(state, ref.run.id, spec.step);
  const unknown = (cause: string): Error =>
    new UnknownOutcomeError(
      `${cause} Nobody can tell whether the statement ran. Look at the database, then: loadline resolve ${ref.run.id} --landed or --resend. If running it twice is harmless, set repeatable: true.`,
    );
  if (await journal.get(STATEMENT_NOTE.done)) return;
  if (!repeatable && (await journal.get(STATEMENT_NOTE.sent)))
    throw unknown('An earlier attempt sent the statement and never reported back.');
  const session = await openSession(connection, context);
  await journal.put(STATEMENT_NOTE.sent);
  // A retry that starts after this sees the note; one that started before makes this fail.
  await context.fence();
  try {
    await session.execute(sql);
  } catch (error) {
    if (error instanceof PermanentError) await journal.remove(STATEMENT_NOTE.sent);
    throw error instanceof PermanentError || repeatable ? error : unknown(`${messageOf(error)}.`);
  }
  await journal.put(STATEMENT_NOTE.done);
}
