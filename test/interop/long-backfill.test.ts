import { expect, test } from 'vitest';
import { useDeployment } from '../support/library.js';

const deployment = useDeployment();
const { project } = deployment;

test('a long backfill goes on in a new history after each hundred runs', async () => {
  const file = await project.write('long.yaml', {
    name: 'long',
    timezone: 'UTC',
    from: { type: 'generate', rows: 1, columns: [{ name: 'a', value: 'x' }] },
    to: { type: 'hive', table: 'long', partition: { dt: '@[{yyyyMMdd}]' }, mode: 'append' },
  });
  const { run, ...result } = await project.json(['backfill', file, '--from', '2026-01-01', '--to', '2026-04-15']);
  expect(result).toMatchObject({ status: 'completed', backfill: { total: 105, completed: 105 } });
  expect(await project.query('select count(*) as n, count(distinct dt) as days from long')).toEqual([
    { n: 105, days: 105 },
  ]);
  const { events } = await deployment.loadline.session.client.workflow.getHandle(run).fetchHistory();
  expect(events?.filter((event) => event.childWorkflowExecutionCompletedEventAttributes)).toHaveLength(5);
}, 400_000);
