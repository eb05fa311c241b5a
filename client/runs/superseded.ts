import type { WorkflowExecutionDescription } from '@temporalio/client';
import { digest } from '../../activities/digest.js';
import type { JobInput } from '../../workflows/definition/contract.js';
import { mapStrings } from '../../workflows/definition/roles.js';
import { substitute } from '../../workflows/definition/templates.js';
import { schemaOf } from '../jobs/compile.js';
import type { Session } from '../session.js';
import { inputOf } from './history.js';
import { findRuns } from './list.js';

interface Definition {
  readonly from?: unknown;
  readonly transform?: unknown;
  readonly to?: { readonly mode: string };
  readonly sql?: string;
}

/** What each step does to its target. Two overwrites of one place are the same, whatever they read. */
function effects(id: string, { job, run: { time = '' } }: JobInput): string[] {
  return job.steps.map(({ sealed: { spec } }) => {
    // No history says what a variable held, so a step that uses one matches no other run's.
    const scope = { params: spec.params, timezone: spec.timezone, time, env: () => id };
    const { from, transform, to, sql } = mapStrings(schemaOf(spec.kind), spec.definition, (text, role) =>
      role === 'secret' ? '' : substitute(text, scope),
    ) as Definition;
    return digest(to?.mode === 'overwrite' ? [to] : [from, transform, to, sql]);
  });
}

/** A completed run that began after this one and did all of its work. A retry would undo or repeat that. */
export async function supersedingRun(
  session: Session,
  { workflowId, startTime }: WorkflowExecutionDescription,
  input: JobInput,
): Promise<string | undefined> {
  for await (const later of findRuns(session, { job: input.job.head.spec.job, since: startTime })) {
    if (later.type !== 'job' || later.status.name !== 'COMPLETED') continue;
    const done = effects(later.workflowId, await inputOf(session, later.workflowId));
    if (effects(workflowId, input).every((effect) => done.includes(effect))) return later.workflowId;
  }
  return undefined;
}
