import { availableParallelism } from 'node:os';
import type { Outline, StepRef, Target } from '../../workflows/definition/contract.js';
import { statement } from '../../workflows/definition/job.js';
import type { Attempt } from '../attempt.js';
import { digest } from '../digest.js';
import { identifyState } from '../ledger/state.js';
import { openLoadStep } from './load-step.js';
import { openScope } from './scope.js';

const MAX_READABLE_LOCK_BYTES = 200;

/** The id of the workflow that writes to a target. Some Temporal clusters hold ids of 255 bytes at most. */
export function lockOf(target: Target): string {
  const lock = [target.lock, target.lane].filter(Boolean).join(' ');
  const isShort = Buffer.byteLength(lock) <= MAX_READABLE_LOCK_BYTES;
  return `deliver ${isShort ? lock : `${digest(lock)} …${[...lock].slice(-50).join('')}`}`;
}

export async function describe(attempt: Attempt, ref: StepRef): Promise<Outline> {
  if (ref.step.spec.kind === 'statement') {
    const { spec, state, resolve } = await openScope(attempt, ref.step, ref.run);
    const { connection, retry } = resolve(statement, spec.definition);
    const place = 'host' in connection ? ` ${connection.host}/${connection.database}` : '';
    return { kind: 'statement', state: await identifyState(state), retry, target: connection.type + place };
  }
  const { options, sink, state, source } = await openLoadStep(attempt, ref);
  const { description, arrival, isStream = false } = await source();
  return {
    kind: 'load',
    state: await identifyState(state),
    retry: options.retry,
    source: description,
    sink: options.to.type,
    target: sink.target,
    lock: lockOf(sink.target),
    mode: options.to.mode,
    parallelism: options.parallelism ?? defaultParallelism(),
    waitTimeoutMs: arrival?.timeoutMs,
    isStream,
  };
}

/** One more than the cores, since each part spends some of its time waiting for the disk or for Temporal. */
export const defaultParallelism = (): number => Math.min(availableParallelism() + 1, 4);
