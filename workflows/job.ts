import { CancellationScope, CancelledFailure, setCurrentDetails, upsertMemo, workflowInfo } from '@temporalio/workflow';
import { type JobInput, type JobStep, NO_ROWS, type Run, type StepReport, stepMemoKey } from './definition/contract.js';
import { reportTable } from './definition/report-table.js';
import { failure } from './failures.js';
import { runStep } from './run-step.js';
import { nominalTime, SearchIndex } from './search.js';

/** One run of a job: each step starts once those that it needs have completed. */
export async function job(input: JobInput): Promise<Record<string, StepReport>> {
  const { steps, head } = input.job;
  const { workflowId, startTime } = workflowInfo();
  const run: Run = {
    again: false,
    ...input.run,
    id: workflowId,
    time: input.run.time ?? (nominalTime() ?? startTime).toISOString(),
  };
  const reports = new Map(
    steps.map(({ name }): [string, StepReport] => [name, input.done?.[name] ?? { status: 'pending', ...NO_ROWS }]),
  );
  const search = new SearchIndex(input.searchable);
  upsertMemo({
    job: head.spec.job,
    time: run.time,
    steps: [...reports.keys()],
    ...Object.fromEntries([...reports].map(([name, report]) => [stepMemoKey(name), report])),
  });

  const publish = (name: string, report: StepReport): void => {
    reports.set(name, report);
    upsertMemo({ [stepMemoKey(name)]: report });
    setCurrentDetails(reportTable(reports));
  };

  const endings = new Map<string, Promise<void>>();
  const ending = (step: JobStep): Promise<void> => {
    const known = endings.get(step.name) ?? start(step);
    endings.set(step.name, known);
    return known;
  };
  const start = async (step: JobStep): Promise<void> => {
    if (reports.get(step.name)?.status === 'completed') return;
    await Promise.all(steps.filter(({ name }) => step.needs.includes(name)).map(ending));
    const unmet = step.needs.find((name) => reports.get(name)?.status !== 'completed');
    if (unmet !== undefined)
      return publish(step.name, { status: 'skipped', ...NO_ROWS, note: `It needs ${unmet}, which did not complete.` });
    const report = await runStep(step, {
      run,
      isAlone: steps.length === 1,
      publish: (progress) => publish(step.name, progress),
      onOutline: ({ target }) => search.add(target),
    });
    publish(step.name, report);
  };
  await Promise.all(steps.map(ending));

  const unfinished = [...reports].filter(([, { status }]) => status !== 'completed');
  if (unfinished.length === 0) return Object.fromEntries(reports);
  if (CancellationScope.current().consideredCancelled) throw new CancelledFailure('Cancelled.');
  const causes = unfinished.flatMap(([name, { error }]) =>
    error ? [steps.length > 1 ? `${name}: ${error.message}` : error.message] : [],
  );
  throw failure(causes.slice(0, 10).join('\n'));
}
