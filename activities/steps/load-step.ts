import type { TargetOptions } from '../../workflows/definition/connectors/index.js';
import type { StepRef, StepSpec } from '../../workflows/definition/contract.js';
import { PermanentError } from '../../workflows/definition/errors.js';
import { type Load, load } from '../../workflows/definition/job.js';
import type { Attempt } from '../attempt.js';
import { Ledger } from '../ledger/ledger.js';
import { outputPlace } from '../ledger/output.js';
import { Rejects } from '../ledger/rejects.js';
import { Staging } from '../ledger/staging.js';
import { openSink } from '../sinks/index.js';
import type { Sink } from '../sinks/sink.js';
import { openSource } from '../sources/index.js';
import type { Source } from '../sources/source.js';
import { openScope, type Scope } from './scope.js';

/** The first thing that a load stages. Its folder has it until the load is over. */
export const TABLE_DOCUMENT = 'table';

/** A load step, opened on this worker. */
export interface LoadStep extends Scope<StepSpec> {
  readonly attempt: Attempt;
  readonly options: Load;
  readonly sink: Sink;
  readonly ledger: Ledger;
  readonly rejects: Rejects;
  source(): Promise<Source>;
  /** Opens another target for the same load. */
  sinkFor(to: TargetOptions): Promise<Sink>;
  staging(load: string): Staging;
}

export async function openLoadStep(attempt: Attempt, ref: StepRef): Promise<LoadStep> {
  const scope = await openScope(attempt, ref.step, ref.run, ref.state);
  const { spec, context, state } = scope;
  const options = scope.resolve(load, spec.definition);
  const sinkContext = {
    ...context,
    from: options.from,
    load: options,
    output: outputPlace(state, ref.run.id, spec.step),
  };
  const sink = await openSink(options.to, sinkContext);
  const { lock, scope: part } = ref.target ?? sink.target;
  if (lock !== sink.target.lock || part !== sink.target.scope) {
    throw new PermanentError(
      `On this worker the job's target is ${sink.target.description}, but the run began with ${[lock, part].join(' ').trim()}. Give every worker the same environment, then retry the run.`,
    );
  }
  let opened: Promise<Source> | undefined;
  const source = (): Promise<Source> => {
    opened ??= openSource(options.from, context);
    return opened;
  };
  return {
    ...scope,
    options,
    sink,
    source,
    ledger: new Ledger(state),
    rejects: new Rejects(state, ref.run.id, spec.step),
    attempt,
    staging(id) {
      attempt.ifLate(async (fresh) => {
        const staging = new Staging((await openScope(fresh, ref.step, ref.run)).state, id, fresh);
        if (!(await staging.has(TABLE_DOCUMENT))) await staging.destroy();
      });
      return new Staging(state, id, context);
    },
    sinkFor: (to) => openSink(to, sinkContext),
  };
}
