/** Looks at a job's sources and targets from this process, writing nothing to them or to the state store. */
import { mkdir } from 'node:fs/promises';
import type { Attempt } from '../activities/attempt.js';
import { DeploymentKey } from '../activities/deployment-key.js';
import { freshId } from '../activities/digest.js';
import { scrubbed } from '../activities/failures.js';
import { NOTHING_LOADED } from '../activities/memory/recall.js';
import type { Chunk, Reject } from '../activities/rows/chunk.js';
import { parquetEncoder } from '../activities/rows/encoding.js';
import { Engine } from '../activities/rows/engine.js';
import { type Projection, written } from '../activities/rows/projection.js';
import { sift } from '../activities/rows/sift.js';
import { stagedRows } from '../activities/rows/staged-rows.js';
import { openTransform } from '../activities/rows/transforms/index.js';
import { openSession } from '../activities/sinks/index.js';
import { requireCheckedColumns } from '../activities/steps/checks.js';
import { type LoadStep, openLoadStep } from '../activities/steps/load-step.js';
import { planRequest, shapeOf, stageColumns } from '../activities/steps/plan.js';
import { openScope } from '../activities/steps/scope.js';
import { encodingContext } from '../activities/steps/stage.js';
import { homeOf } from '../worker/deployment.js';
import type { Column } from '../workflows/definition/column-types.js';
import type { StepRef } from '../workflows/definition/contract.js';
import { statement } from '../workflows/definition/job.js';
import type { Job } from './jobs/compile.js';
import { didYouMean, InvalidJobError } from './jobs/problems.js';
import { timeOfRun } from './jobs/run-time.js';
import { sealJob } from './jobs/seal.js';
import { locally } from './local-attempt.js';
import { selectValues, type Table } from './query.js';

export interface Preview extends Table {
  readonly rejects: readonly Reject[];
}

interface Options {
  readonly step?: string | undefined;
  readonly date?: string | Date | undefined;
}

async function withStep<Result>(
  job: Job,
  { step, date }: Options,
  work: (attempt: Attempt, ref: StepRef) => Promise<Result>,
): Promise<Result> {
  // Nothing leaves this process, so any key will do, and none has to be made.
  const key = new DeploymentKey(freshId());
  const { steps } = sealJob(job, key);
  const chosen = steps.find(({ name, sealed }) => (step === undefined ? sealed.spec.kind === 'load' : name === step));
  if (!chosen)
    throw new InvalidJobError(
      `The job has no step ${step ?? 'that loads rows'}. ${didYouMean(
        step ?? '',
        steps.map(({ name }) => name),
      )}`,
    );
  const time = await timeOfRun(date, job.head);
  return locally({ home: homeOf(process.env), key }, (attempt) =>
    work(attempt, { step: chosen.sealed, run: { id: 'preview', time, again: true } }),
  );
}

async function planStep(
  step: LoadStep,
): Promise<{ parts: readonly unknown[]; columns: (readonly Column[])[]; target: Projection }> {
  const table = await step.sink.validate();
  const planned = await (await step.source()).plan(planRequest(step, table, NOTHING_LOADED));
  if (planned.kind === 'nothing' || planned.columns.length === 0) return { parts: [], columns: [], target: [] };
  const columns = await stageColumns(step, planned.columns);
  const target = shapeOf(step, { table, columns }).columns;
  requireCheckedColumns(step.options.checks, target);
  return { parts: planned.parts, columns, target };
}

/** Reaches a step's source and target, and checks that their columns fit. Gives where the rows would come from and go. */
export function checkStep(job: Job, options: Options): Promise<string> {
  return withStep(job, options, async (attempt, ref) => {
    if (ref.step.spec.kind === 'statement') {
      const { spec, resolve, context } = await openScope(attempt, ref.step, ref.run);
      await openSession(resolve(statement, spec.definition).connection, context);
      return 'connected';
    }
    const step = await openLoadStep(attempt, ref);
    const source = await step.source();
    const isMadeByJob = job.steps.some(({ name, needs }) => name === options.step && needs.length > 0);
    const route = `${source.description} → ${step.sink.target.description}`;
    const targetOnly = (why: string): Promise<string> => step.sink.validate().then(() => `${route} (${why})`);
    const missing = await source.arrival?.missing();
    if (missing) return targetOnly(`${missing} has not arrived`);
    try {
      await planStep(step);
      return route;
    } catch (error) {
      // A step that needs others may read what they have yet to write.
      if (!isMadeByJob) throw error;
      return targetOnly(`not checked further, as it needs other steps: ${scrubbed(error, attempt.secrets)}`);
    }
  });
}

/** The first rows as they would be written. Transforms see the first chunk of the input, not all of it. */
export function previewStep(job: Job, options: Options & { readonly rows: number }): Promise<Preview> {
  return withStep(job, options, async (attempt, ref) => {
    if (ref.step.spec.kind === 'statement')
      throw new InvalidJobError(`${options.step} is a sql step, which has no rows to preview.`);
    const step = await openLoadStep(attempt, ref);
    const { parts, columns, target } = await planStep(step);
    const rejects: Reject[] = [];
    let rows = stagedRows([], []);
    for (const [stage, declared] of columns.entries()) {
      const [engine, workspace] = await Promise.all([Engine.open(step.context), attempt.scratch('preview')]);
      await mkdir(workspace);
      const context = { ...step.context, engine, workspace };
      const transform = step.options.transform[stage - 1];
      const chunks: AsyncIterable<Chunk> | Chunk[] = transform
        ? (await openTransform(transform, step.spec.files ?? {})).run(rows, context)
        : parts.length > 0
          ? (await step.source()).read(parts[0], declared, context)
          : [];
      const projection = stage === columns.length - 1 ? target : undefined;
      rows = stagedRows([], projection ? written(projection) : declared);
      for await (const chunk of chunks) {
        const files = await sift(chunk, {
          engine,
          columns: declared,
          projection,
          write: (select) => parquetEncoder()(select, encodingContext(engine, workspace)),
          reject: async (found) => rejects.push(...found.slice(0, options.rows - rejects.length)) >= 0,
        });
        rows = stagedRows(
          files.map(({ path }) => path),
          rows.columns,
        );
        if (files.some((file) => file.rows > 0)) break;
      }
    }
    if (rows.columns.length === 0) return { columns: [], rows: [], rejects };
    return {
      ...(await selectValues(await Engine.open(step.context), `${rows.select} LIMIT ${options.rows}`)),
      rejects,
    };
  });
}
