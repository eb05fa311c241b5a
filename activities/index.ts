import type { SinkActivities, StepActivities } from '../workflows/definition/contract.js';
import { activity } from './activity.js';
import type { Environment } from './attempt.js';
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
  const named = SINK_TYPES.flatMap((type) =>
    Object.entries(sinkSteps).map(([name, step]) => [`${type}.${name}`, step]),
  );
  return { ...steps, ...Object.fromEntries(named) };
}
