import type { z } from 'zod';
import { storeLocation } from '../../workflows/definition/connectors/stores.js';
import type { JobScope, Run, Sealed } from '../../workflows/definition/contract.js';
import { resolveOptions } from '../../workflows/definition/templates.js';
import type { Attempt } from '../attempt.js';
import type { Context } from '../context.js';
import { storeDetail } from '../details.js';
import { checkState, openState, type State } from '../ledger/state.js';

/** Fills in placeholders, at the run's time unless another is given. */
type Resolver = <Schema extends z.ZodType>(schema: Schema, written: unknown, time?: string) => z.output<Schema>;

/** A sealed piece of a job, opened on this worker for one run. */
export interface Scope<Spec> {
  readonly spec: Spec;
  readonly context: Context;
  readonly state: State;
  readonly resolve: Resolver;
}

export const variable = (name: string): string | undefined =>
  Object.hasOwn(process.env, name) ? process.env[name] : undefined;

export function resolverFor(attempt: Attempt, { params, timezone }: JobScope, run: Run): Resolver {
  return (schema, written, time = run.time) =>
    resolveOptions(schema, written, { params, timezone, time, env: variable }, (secret) => attempt.secrets.add(secret));
}

export async function openScope<Spec extends JobScope & { readonly step?: string }>(
  attempt: Attempt,
  sealed: Sealed<Spec>,
  run: Run,
  stateId?: string,
): Promise<Scope<Spec>> {
  const spec = attempt.key.unseal(sealed);
  const { timezone = 'UTC', directory, job, step = '' } = spec;
  const resolve = resolverFor(attempt, spec, run);
  const { home, signal, scratch, fence, advance, defer } = attempt;
  const lacksTimezone = spec.timezone === undefined;
  const context = { job, step, run, directory, timezone, lacksTimezone, home, signal, scratch, fence, advance, defer };
  const state = await openState(resolve(storeLocation.optional(), spec.state), context);
  attempt.storeDetailsBy((text) => storeDetail(state, run, text));
  if (stateId !== undefined) await checkState(state, stateId);
  return { spec, context, state, resolve };
}
