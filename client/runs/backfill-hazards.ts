/** The runs of a backfill differ only by their macros. Where those come out the same, the runs collide. */
import type { StepSpec } from '../../workflows/definition/contract.js';
import { mapStrings } from '../../workflows/definition/roles.js';
import { substitute } from '../../workflows/definition/templates.js';
import type { Window } from '../../workflows/definition/times.js';
import { type Job, schemaOf } from '../jobs/compile.js';
import { InvalidJobError } from '../jobs/problems.js';

const DEFAULT_PARALLEL = 4;

interface Ends {
  readonly from?: { readonly type?: unknown; readonly incremental?: unknown };
  readonly to?: { readonly mode?: unknown };
}

const endsOf = ({ spec }: Job['steps'][number]): Ends => spec.definition as Ends;

const hasCursor = ({ from }: Ends): boolean => from?.type === 'kafka' || Boolean(from?.incremental);

/** The options of a step, or of its section such as `to`, that hold a placeholder. */
function templatesOf({ kind, definition }: StepSpec, section?: string): string[] {
  const templates: string[] = [];
  mapStrings(schemaOf(kind), definition, (text, _, [first]) => {
    if ((section ?? first) === first && /\$\{|@\[\{/.test(text)) templates.push(text);
  });
  return templates;
}

function distinctValues({ head }: Job, templates: readonly string[], windows: readonly Window[]): number {
  const { params, timezone } = head;
  const at = ({ time }: Window): string => {
    const scope = { params, timezone, time: new Date(time).toISOString(), env: () => '' };
    return JSON.stringify(templates.map((template) => substitute(template, scope)));
  };
  return new Set(windows.map(at)).size;
}

export function refuseRepeats(job: Job, windows: readonly Window[], again: boolean | undefined): void {
  if (windows.length === 1) return;
  const follower = again && job.steps.find((step) => hasCursor(endsOf(step)));
  if (follower) {
    throw new InvalidJobError(
      `The step ${follower.name} reads on from where it stopped, so with --again every run would load all of its rows. Run the job once with --again instead.`,
    );
  }
  const loads = distinctValues(
    job,
    job.steps.flatMap(({ spec }) => templatesOf(spec)),
    windows,
  );
  if (loads === 1) {
    throw new InvalidJobError(
      `Nothing in ${job.name} depends on the date, or changes over this range, so every run would load the same rows. Use a time macro such as @[{yyyyMMdd}] in the source or target, and do not replace it with --param.`,
    );
  }
  if (loads < windows.length && job.steps.some((step) => endsOf(step).to?.mode === 'append')) {
    throw new InvalidJobError(
      `The macros of ${job.name} take ${loads} values over these ${windows.length} times, so some runs would append the same rows. Pass a longer --every, or use run --date for each.`,
    );
  }
}

/** Runs that replace rows in one place must go in order, as they would have on their nights. */
export function parallelRuns(job: Job, windows: readonly Window[], asked: number | undefined): number {
  const shared = job.steps.find(
    (step) =>
      (endsOf(step).to?.mode ?? 'append') !== 'append' &&
      distinctValues(job, templatesOf(step.spec, 'to'), windows) < windows.length,
  );
  if (!shared) return asked ?? DEFAULT_PARALLEL;
  if ((asked ?? 1) === 1) return 1;
  throw new InvalidJobError(
    `The step ${shared.name} replaces rows in the same place on several dates, so the runs must go in order. Leave out --parallel, or put the date in its target, as a partition.`,
  );
}
