/** What a run left in the state store. */

import type { Attempt } from '../../activities/attempt.js';
import { Ledger } from '../../activities/ledger/ledger.js';
import { outputPlace } from '../../activities/ledger/output.js';
import { Rejects } from '../../activities/ledger/rejects.js';
import { Staging } from '../../activities/ledger/staging.js';
import type { State } from '../../activities/ledger/state.js';
import type { Reject } from '../../activities/rows/chunk.js';
import { RESOLUTION_NOTE, type Resolution } from '../../activities/sinks/sink.js';
import { openLoadStep } from '../../activities/steps/load-step.js';
import { OpenDelivery } from '../../activities/steps/open-delivery.js';
import { openScope } from '../../activities/steps/scope.js';
import { STATEMENT_NOTE, statementJournal } from '../../activities/steps/statement.js';
import { isHidden } from '../../activities/stores/store.js';
import { InvalidJobError } from '../jobs/problems.js';
import { locally } from '../local-attempt.js';
import type { Session } from '../session.js';
import { inputOf } from './history.js';
import { describeRun } from './status.js';

async function withState<Result>(
  session: Session,
  id: string,
  work: (state: State, steps: readonly string[], attempt: Attempt) => Promise<Result>,
): Promise<Result> {
  const { job, run } = await inputOf(session, id);
  return locally(session.deployment, async (attempt) => {
    const { state } = await openScope(attempt, job.head, {
      id,
      again: false,
      time: run.time ?? new Date().toISOString(),
    });
    return work(
      state,
      job.steps.map(({ name }) => name),
      attempt,
    );
  });
}

/** Visits each bad row of a run, step by step, until `visit` gives false. */
export function readRejects(
  session: Session,
  run: string,
  visit: (reject: Reject, step: string) => unknown,
): Promise<void> {
  return withState(session, run, async (state, steps) => {
    for (const step of steps) {
      for await (const reject of new Rejects(state, run, step).read())
        if ((await visit(reject, step)) === false) return;
    }
  });
}

/** Hands over what the run's `stdout` targets wrote, once. */
export function takeOutput(session: Session, run: string, write: (bytes: Buffer) => Promise<void>): Promise<void> {
  return withState(session, run, async (state, steps) => {
    for (const { store, root } of steps.map((step) => outputPlace(state, run, step))) {
      const paths = (await store.list(root)).files.map(({ path }) => path).filter((path) => !isHidden(path));
      for (const path of paths.sort()) for await (const bytes of store.read(path)) await write(bytes);
      await store.removeFolder(root);
    }
  });
}

/** Gives a person's answer to what a run could not find out. Tells how many open questions took it. */
export async function resolveRun(session: Session, run: string, answer: Resolution | 'abandon'): Promise<number> {
  if ((await describeRun(session, run)).status.name === 'RUNNING') {
    throw new InvalidJobError(`${run} is still running. Wait for it, or cancel it first.`);
  }
  return withState(session, run, async (state, steps, attempt) => {
    const ledger = new Ledger(state);
    const intents = (await ledger.openIntents()).filter((intent) => intent.run.id === run);
    for (const intent of intents) {
      if (answer !== 'abandon') {
        await ledger.journal(intent.delivery).put(RESOLUTION_NOTE, answer);
        continue;
      }
      // Giving up must work even when the target is gone for good.
      await openLoadStep(attempt, intent)
        .then((step) => new OpenDelivery(step, intent).abandon())
        .catch(() => ledger.close(intent));
      await new Staging(state, intent.load, attempt).destroy();
    }
    let statements = 0;
    for (const journal of steps.map((step) => statementJournal(state, run, step))) {
      if (!(await journal.get(STATEMENT_NOTE.sent)) || (await journal.get(STATEMENT_NOTE.done))) continue;
      await (answer === 'resend' ? journal.remove(STATEMENT_NOTE.sent) : journal.put(STATEMENT_NOTE.done));
      statements++;
    }
    return intents.length + statements;
  });
}
