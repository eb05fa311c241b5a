import type { SinkActivities, StepActivities } from '../workflows/definition/contract.js';
import type { RunActivities } from '../workflows/definition/run-contract.js';
import { activity } from './activity.js';
import type { Environment } from './attempt.js';
import { backfillPage } from './runs/backfill.js';
import { closeRun, missingJobs, openRun } from './runs/lifecycle.js';
import { tidy } from './runs/tidy.js';
import { SINK_TYPES } from './sinks/index.js';
import { begin, settle } from './steps/begin.js';
import { abort, clearPartition, commit, discard, receipt, sendBatch } from './steps/deliver.js';
import { describe } from './steps/describe.js';
import { encode, gate } from './steps/gate.js';
import { openLoadStep } from './steps/load-step.js';
import { inspectLock } from './steps/locks.js';
import { plan, validate } from './steps/plan.js';
import { extract, transform } from './steps/stage.js';
import { runStatement } from './steps/statement.js';

export interface WorkerEnvironment extends Environment {
  /** Whether a task queue belonged to one process, which has died. */
  readonly isAbandoned: (queue: string) => Promise<boolean>;
  /** A run's page in the Temporal UI, where its address is known. */
  readonly linkTo: (run: string) => string | undefined;
}

export function buildActivities(environment: WorkerEnvironment): object {
  const steps: StepActivities = {
    describe: activity(environment, describe),
    runStatement: activity(environment, runStatement),
    checkArrival: activity(environment, async (attempt, ref) =>
      (await (await openLoadStep(attempt, ref)).source()).arrival?.missing(),
    ),
    plan: activity(environment, plan),
    extract: activity(environment, extract),
    transform: activity(environment, transform),
    gate: activity(environment, gate),
    encode: activity(environment, encode),
    settle: activity(environment, settle),
    receipt: activity(environment, receipt),
    discard: activity(environment, discard),
    inspectLock: activity(environment, (_, lock) => inspectLock(lock, environment.isAbandoned)),
  };
  const sinkSteps: SinkActivities = {
    validate: activity(environment, validate),
    begin: activity(environment, begin),
    sendBatch: activity(environment, sendBatch),
    commit: activity(environment, commit),
    clearPartition: activity(environment, clearPartition),
    abort: activity(environment, abort),
  };
  const runSteps: RunActivities = {
    openRun: activity(environment, openRun),
    missingJobs: activity(environment, missingJobs),
    closeRun: activity(environment, closeRun),
    tidy: activity(environment, tidy),
    notify: activity(environment, async (attempt, ref, index, event) =>
      (await import('./runs/notify.js')).notify(attempt, ref, index, { ...event, url: environment.linkTo(ref.run.id) }),
    ),
    backfillPage: activity(environment, backfillPage),
  };
  const named = SINK_TYPES.flatMap((type) =>
    Object.entries(sinkSteps).map(([name, step]) => [`${type}.${name}`, step]),
  );
  return { ...steps, ...runSteps, ...Object.fromEntries(named) };
}
