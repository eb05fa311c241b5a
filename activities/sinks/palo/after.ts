import { PermanentError } from '../../../workflows/definition/errors.js';
import type { Context } from '../../context.js';
import type { Journal } from '../../ledger/journal.js';
import type { Frontend } from './frontend.js';
import { takeResolution, unknownOutcome } from './questions.js';

type Progress = 'sent' | 'refused' | 'done';

/** Runs each `after` statement once. They cannot share a transaction with the rows, so a lost reply needs a person. */
export async function runAfter(
  statements: readonly string[],
  frontend: Frontend,
  journal: Journal,
  context: Context,
): Promise<void> {
  for (const [index, sql] of statements.entries()) {
    const [note, name] = [`after-${index}`, `statement ${index + 1} of after`];
    const progress = await journal.get<Progress>(note);
    if (progress === 'done') continue;
    const resolution = progress && (await takeResolution(journal));
    if (progress === 'sent' && !resolution) {
      throw unknownOutcome(`The rows have landed, but nobody can tell whether ${name} ran.`, context);
    }
    if (resolution !== 'landed') {
      await context.fence();
      await journal.put(note, 'sent' satisfies Progress);
      await frontend.execute(sql).catch(async (error: unknown) => {
        if (!(error instanceof PermanentError)) throw error;
        await journal.put(note, 'refused' satisfies Progress);
        throw new PermanentError(
          `The rows have landed, but Doris refused ${name}: ${error.message} Retry the run, or skip the statement with: loadline resolve ${context.run.id} --landed`,
        );
      });
    }
    await journal.put(note, 'done' satisfies Progress);
  }
}
