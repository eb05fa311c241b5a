import { Context as ActivityContext } from '@temporalio/activity';
import { ApplicationFailure, CancelledFailure } from '@temporalio/common';
import type { Heartbeat } from '../workflows/definition/contract.js';
import { PermanentError, TransientError } from '../workflows/definition/errors.js';
import { type Attempt, type Environment, withAttempt } from './attempt.js';
import { isPermanent, scrubbed } from './failures.js';

const HEARTBEAT_INTERVAL_MS = 250;

/** Only the scrubbed message is kept: a driver's stack and causes can hold a password. */
function toFailure(error: unknown, secrets: Iterable<string>): ApplicationFailure {
  const nonRetryable = isPermanent(error);
  const failure = ApplicationFailure.create({
    message: scrubbed(error, secrets),
    type: error instanceof PermanentError ? error.name : nonRetryable ? 'PermanentError' : 'TransientError',
    nonRetryable,
    nextRetryDelay: error instanceof TransientError ? error.retryAfterMs : undefined,
  });
  failure.stack = '';
  return failure;
}

/** Makes an activity of a step: heartbeats on a timer, cancellation, clean-up, and failures that are safe to store. */
export function activity<Args extends unknown[], Result>(
  environment: Environment,
  step: (attempt: Attempt, ...args: Args) => Promise<Result>,
): (...args: Args) => Promise<Result> {
  return async (...args) => {
    const context = ActivityContext.current();
    const { info, cancellationSignal: signal } = context;
    const secrets = new Set<string>();
    if (info.attempt > 1) environment.metrics?.retried(info.activityType);
    let rows = 0;
    const timer = info.isLocal
      ? undefined
      : setInterval(() => context.heartbeat({ rows } satisfies Heartbeat), HEARTBEAT_INTERVAL_MS);
    const fence = async (): Promise<void> => {
      signal.throwIfAborted();
      // An ordinary heartbeat is sent later and answered later. This one fails now if the attempt has been given up.
      await context.client.workflowService.recordActivityTaskHeartbeat({
        namespace: context.client.options.namespace,
        taskToken: info.taskToken,
      });
    };
    const advance = (count: number): void => {
      rows += count;
    };
    try {
      return await withAttempt(environment, { signal, secrets, fence, advance }, (attempt) => step(attempt, ...args));
    } catch (error) {
      if (signal.aborted)
        throw new CancelledFailure(
          context.cancellationDetails?.cancelRequested ? 'Cancelled.' : 'The attempt was stopped.',
        );
      if (process.env.LOADLINE_DEBUG) context.log.warn(scrubbed(new Error((error as Error).stack), secrets));
      throw toFailure(error, secrets);
    } finally {
      clearInterval(timer);
    }
  };
}
