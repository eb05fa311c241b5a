import { randomBytes } from 'node:crypto';
import type { WorkflowExecutionDescription } from '@temporalio/client';
import { digest } from '../../activities/digest.js';
import type { Variables } from '../../worker/deployment.js';
import { ensureWorker, isAbandoned, ownQueue } from '../../worker/embedded/queues.js';
import type { JobInput, SealedJob } from '../../workflows/definition/contract.js';
import { jobPresentation } from '../../workflows/definition/presentation.js';
import { mapStrings, type Role } from '../../workflows/definition/roles.js';
import { timeStamp } from '../../workflows/definition/times.js';
import { type Job, schemaOf } from '../jobs/compile.js';
import { InvalidJobError } from '../jobs/problems.js';
import { runTime } from '../jobs/run-time.js';
import { sealJob } from '../jobs/seal.js';
import type { Session } from '../session.js';
import { inputOf } from './history.js';
import { findRuns } from './list.js';
import { adopt, claimQueue, type OwnWorker } from './own-worker.js';
import { describeRun, summarize } from './status.js';
import { supersedingRun } from './superseded.js';

export interface StartOptions {
  /** The run's time. By default, now. */
  readonly date?: string | Date | undefined;
  /** Loads input that has landed before. */
  readonly again?: boolean | undefined;
  /** With the embedded server: leaves the run to the background worker, so that this process may exit. */
  readonly detach?: boolean | undefined;
}

export interface Started {
  readonly id: string;
  readonly worker?: OwnWorker | undefined;
  readonly isResumed: boolean;
}

export const randomSuffix = (): string => randomBytes(3).toString('hex');

/** The queue for a new workflow, with a worker on it if that is this process's business. */
async function chooseQueue(
  session: Session,
  id: string,
  detach: boolean | undefined,
): Promise<{ queue: string; worker?: OwnWorker | undefined }> {
  if (session.isEmbedded && !detach) return { queue: ownQueue(id), worker: await claimQueue(session, ownQueue(id)) };
  if (session.isEmbedded) await ensureWorker(session.deployment);
  return { queue: session.deployment.queue };
}

export async function launch(
  session: Session,
  type: 'job' | 'backfill',
  id: string,
  input: JobInput,
  detach: boolean | undefined,
): Promise<Started> {
  const { queue, worker } = await chooseQueue(session, id, detach);
  const { memo, ...presentation } = jobPresentation(input);
  try {
    await session.client.workflow.start(type, {
      workflowId: id,
      taskQueue: queue,
      args: [input],
      memo: { ...memo, command: input.run.command },
      ...presentation,
      ...(type === 'backfill' && { staticSummary: `Backfill of ${presentation.staticSummary}` }),
    });
  } catch (error) {
    await worker?.stop();
    throw error;
  }
  return { id, worker, isResumed: false };
}

export async function adoptSameCommand(
  session: Session,
  job: SealedJob,
  command: string,
): Promise<Started | undefined> {
  for await (const run of findRuns(session, { job: job.head.spec.job, running: true })) {
    // The listing lags, and may show a run that has just ended.
    if (run.memo?.command !== command || (await describeRun(session, run.workflowId)).status.name !== 'RUNNING')
      continue;
    const worker = await adopt(session, run);
    if (worker) return { id: run.workflowId, worker, isResumed: true };
  }
  return undefined;
}

/** The same command in another environment may mean other rows. A mended password does not. */
function variablesIn({ head, steps }: Job, variables: Variables): (string | undefined)[] {
  const names = new Set<string>();
  const collect = (text: string, role?: Role): void => {
    for (const [, name = ''] of role === 'secret' ? [] : text.matchAll(/\$\{env:([^{}]*)\}/g)) names.add(name);
  };
  for (const value of Object.values(head.params)) collect(value);
  for (const { spec } of steps) mapStrings(schemaOf(spec.kind), spec.definition, collect);
  return [...names].map((name) => variables[name]);
}

export async function startRun(
  session: Session,
  job: Job,
  { date, again = false, detach }: StartOptions,
): Promise<Started> {
  const sealed = sealJob(job, session.deployment.key);
  const chosen = date === undefined ? undefined : await runTime(date, job.head);
  const command = digest([sealed, chosen, again, variablesIn(job, session.deployment.variables)]);
  const adopted = session.isEmbedded && !detach ? await adoptSameCommand(session, sealed, command) : undefined;
  if (adopted) return adopted;
  const time = chosen ?? new Date().toISOString();
  const id = `${job.name}-${timeStamp(time, job.head.timezone)}-${randomSuffix()}`;
  return launch(
    session,
    'job',
    id,
    { job: sealed, run: { time, again, command }, searchable: await session.isSearchable() },
    detach,
  );
}

async function refuseIfSuperseded(session: Session, run: WorkflowExecutionDescription, input: JobInput): Promise<void> {
  const isRunning = run.status.name === 'RUNNING';
  if (isRunning && !(await isAbandoned(session.deployment.home, run.taskQueue))) return;
  const later = await supersedingRun(session, run, input);
  if (!later) return;
  if (isRunning) await session.client.workflow.getHandle(run.workflowId).terminate(`${later} has done its work.`);
  throw new InvalidJobError(
    `${later} has since loaded what ${run.workflowId} was to load, and a retry could undo or repeat that. To load it all the same: loadline run JOB --date ${input.run.time}`,
  );
}

/** Resumes a run whose process died, or starts one that has ended again, under the same id and time, for its unfinished steps. */
export async function retryRun(session: Session, id: string, detach: boolean | undefined): Promise<Started> {
  const description = await describeRun(session, id);
  const { status, steps } = summarize(session, description);
  if (status === 'completed')
    throw new InvalidJobError(
      `${id} completed, so there is nothing to retry. To load once more: loadline run JOB --again`,
    );
  // A backfill starts from its first time again, and skips what has succeeded.
  const { carried: _, ...input }: JobInput & { carried?: unknown } = await inputOf(session, id);
  if (description.type === 'job') await refuseIfSuperseded(session, description, input);
  if (status === 'running') {
    const worker = await adopt(session, description);
    return { id, worker, isResumed: worker !== undefined };
  }
  const done = Object.fromEntries(Object.entries(steps).filter(([, step]) => step.status === 'completed'));
  return launch(session, description.type === 'backfill' ? 'backfill' : 'job', id, { ...input, done }, detach);
}
