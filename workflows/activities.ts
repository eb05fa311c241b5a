import {
  ActivityCancellationType,
  type ActivityOptions,
  proxyLocalActivities,
  scheduleActivity,
} from '@temporalio/workflow';
import type { RetryOptions, SinkActivities, StepActivities } from './definition/contract.js';
import type { RunActivities } from './definition/run-contract.js';

/** Liveness is the heartbeat's business, so an attempt that keeps beating may take as long as it needs. */
const LONGEST_ATTEMPT = '7 days';
const SUMMARY_CHARACTERS = 120;

/** Cleaning up gives up soon: whatever it leaves is swept by the target's next load. */
export const briefly = (retry: RetryOptions): RetryOptions => ({ ...retry, attempts: Math.min(retry.attempts, 3) });

function optionsFor(retry: RetryOptions, summary: string): ActivityOptions {
  return {
    summary: [...summary].slice(0, SUMMARY_CHARACTERS).join(''),
    startToCloseTimeout: LONGEST_ATTEMPT,
    heartbeatTimeout: retry.heartbeat,
    // The default returns while the activity is still writing.
    cancellationType: ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
    retry: {
      initialInterval: Math.min(1000, retry.maxInterval),
      maximumInterval: retry.maxInterval,
      maximumAttempts: retry.attempts,
    },
  };
}

function proxy<Activities extends object>(prefix: string, options: ActivityOptions): Activities {
  return new Proxy({} as Activities, {
    get:
      (_, name) =>
      (...args: unknown[]) =>
        scheduleActivity(prefix + String(name), args, options),
  });
}

/** `summary` labels the activity in the Temporal UI. */
export const steps = (retry: RetryOptions, summary: string): StepActivities => proxy('', optionsFor(retry, summary));

export const sinkSteps = (sink: string, retry: RetryOptions, summary: string): SinkActivities =>
  proxy(`${sink}.`, optionsFor(retry, summary));

const PATIENT: RetryOptions = { attempts: 35, maxInterval: 60_000, heartbeat: 30_000 };

export const runSteps = (summary: string, retry: RetryOptions = PATIENT): RunActivities =>
  proxy('', optionsFor(retry, summary));

/** For look-ups that take milliseconds and change no target. */
export const quickSteps: Pick<StepActivities, 'describe' | 'inspectLock'> &
  Pick<RunActivities, 'openRun' | 'missingJobs' | 'closeRun'> = proxyLocalActivities<StepActivities & RunActivities>({
  startToCloseTimeout: '2 minutes',
  retry: { maximumInterval: '1 minute', maximumAttempts: 35 },
});
