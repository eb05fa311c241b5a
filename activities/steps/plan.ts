import type { Column } from '../../workflows/definition/column-types.js';
import type { LoadRef, PlanResult, StepRef } from '../../workflows/definition/contract.js';
import { PermanentError } from '../../workflows/definition/errors.js';
import { jobHead } from '../../workflows/definition/job.js';
import type { Attempt } from '../attempt.js';
import { digest, freshId } from '../digest.js';
import type { Input, Receipt } from '../ledger/records.js';
import { newLoadId } from '../ledger/staging.js';
import { Engine } from '../rows/engine.js';
import { openTransform } from '../rows/transforms/index.js';
import type { Shape, TableFacts } from '../sinks/sink.js';
import type { PlanRequest } from '../sources/source.js';
import { defaultParallelism } from './describe.js';
import { type LoadStep, openLoadStep, TABLE_DOCUMENT } from './load-step.js';

const MAX_PARTS = 500;
/** Each part's activity carries the step, and all of them must fit in one history. */
const HISTORY_BYTES_FOR_PARTS = 8 * 2 ** 20;

export interface Plan {
  readonly table: TableFacts;
  /** The source's columns, and then those after each transform. */
  readonly columns: readonly (readonly Column[])[];
  readonly parts: readonly unknown[];
  readonly input: Input;
  /** The deliveries whose receipts the plan took into account. */
  readonly seen: readonly string[];
  /** Keeps the rejects of one load of a cursor apart from the next's. */
  readonly rejectRound: number;
}

export const shapeOf = (step: LoadStep, plan: Pick<Plan, 'table' | 'columns'>): Shape =>
  step.sink.shape(plan.table, plan.columns.at(-1) ?? []);

/** The receipt that shows this very load, or an earlier try of its run, to have landed. */
export function ownReceipt(receipts: readonly Receipt[], ref: LoadRef): Receipt | undefined {
  return receipts.find(({ load, run, cursor }) => load === ref.load || (!cursor && run.id === ref.run.id));
}

/** Whether input that has landed is left out. `--again` takes a cursor back to its start once, not at each load. */
export const skipsLanded = (step: LoadStep, { run }: LoadRef, receipts: readonly Receipt[]): boolean =>
  step.options.to.mode !== 'overwrite' && (!run.again || receipts.at(-1)?.run.id === run.id);

export const ALREADY_LOADED = 'This input has already been loaded. Pass --again to load it once more.';

export function planRequest(step: LoadStep, table: TableFacts, landed: readonly Receipt[]): PlanRequest {
  const last = landed.at(-1)?.input;
  return {
    landedFiles: landed.flatMap(({ input }) => (input.kind === 'files' ? input.files : [])),
    position: last?.kind === 'cursor' ? last.to : undefined,
    allowMissing: step.options.allowEmpty === true,
    targetColumns: table.columns,
    pace: step.sink.pace,
    maxParts: Math.max(4, Math.min(MAX_PARTS, Math.floor(HISTORY_BYTES_FOR_PARTS / JSON.stringify(step.spec).length))),
    parallelism: step.options.parallelism ?? defaultParallelism(),
    engine: () => Engine.open(step.context),
  };
}

/** The columns at each stage, from the source's on. */
export async function stageColumns(step: LoadStep, first: readonly Column[]): Promise<(readonly Column[])[]> {
  const stages = [first];
  for (const options of step.options.transform) {
    const transform = await openTransform(options, step.spec.files ?? {});
    stages.push(await transform.columns(stages.at(-1) ?? [], step.context));
  }
  return stages;
}

export async function validate(attempt: Attempt, ref: StepRef): Promise<string> {
  const step = await openLoadStep(attempt, ref);
  const load = newLoadId(ref.run.id, step.spec.step);
  attempt.ifLate(async (fresh) => (await openLoadStep(fresh, ref)).staging(load).destroy());
  await step.staging(load).put(TABLE_DOCUMENT, await step.sink.validate());
  return load;
}

export async function plan(attempt: Attempt, ref: LoadRef): Promise<PlanResult> {
  const step = await openLoadStep(attempt, ref);
  const staging = step.staging(ref.load);
  const [table, account] = await Promise.all([staging.get<TableFacts>(TABLE_DOCUMENT), step.account()]);
  const receipts = await step.ledger.receipts(account);
  const own = ownReceipt(receipts, ref);
  if (own) return { kind: 'nothing', note: 'An earlier try of this run landed the rows.', counts: own.counts };
  const landed = skipsLanded(step, ref, receipts) ? receipts : [];
  const planned = await (await step.source()).plan(planRequest(step, table, landed));
  if (planned.kind === 'nothing') return planned;

  const key = digest([step.resolve(jobHead.shape.params, step.spec.params), ref.run.time]);
  const input = planned.input ?? { kind: 'unpinned', key };
  if (input.kind === 'unpinned' && landed.some((receipt) => digest(receipt.input) === digest(input))) {
    return { kind: 'nothing', note: ALREADY_LOADED };
  }
  const isBlank = planned.columns.length === 0;
  if (isBlank && step.options.to.mode === 'overwrite' && !step.options.allowEmpty) throw emptyInput(step);
  if (isBlank && (step.options.to.mode !== 'overwrite' || !table.columns))
    return { kind: 'nothing', note: 'The input is empty.' };
  const columns = isBlank ? [table.columns ?? []] : await stageColumns(step, planned.columns);
  const parts = isBlank || step.sink.readsSource ? [] : planned.parts;
  shapeOf(step, { table, columns });
  // A retry must not change a plan that parts were already read by, so each attempt's plan has its own name.
  const name = `plan-${freshId()}`;
  await staging.put(name, {
    table,
    columns,
    parts,
    input,
    seen: receipts.map(({ delivery }) => delivery),
    rejectRound: account.cursor ? (receipts.at(-1)?.sequence ?? 0) : 0,
  } satisfies Plan);
  const transforms = isBlank ? [] : step.options.transform.map(({ sql }) => (sql === undefined ? 'script' : 'sql'));
  return { kind: 'parts', plan: name, parts: parts.length, transforms, hasMore: planned.hasMore ?? false };
}

export function emptyInput(step: LoadStep): PermanentError {
  const effect =
    step.options.to.mode === 'overwrite' ? `, and overwriting would empty ${step.sink.target.description}` : '';
  return new PermanentError(`There are no rows to load${effect}. Set allowEmpty: true if that is expected.`);
}
