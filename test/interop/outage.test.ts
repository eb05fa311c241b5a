import { expect, test } from 'vitest';
import { TargetProxy } from '../faults/target-proxy.js';
import { useDatabases } from '../support/databases.js';
import { useDeployment } from '../support/library.js';

const { project } = useDeployment();
const servers = useDatabases();

test('the default retries ride out a database that is down for a minute', async ({ onTestFinished }) => {
  const proxy = new TargetProxy();
  onTestFinished(() => proxy.close());
  const table = await servers.table('postgres', '(id bigint)');
  const to = { ...table, port: await proxy.route(table.port), mode: 'append' };
  const from = { type: 'file', path: await project.write('in.csv', 'id\n1\n2\n') };
  const outage = proxy.downFor(60_000);
  expect(await project.run({ name: 'patient', from, to })).toMatchObject({ status: 'completed' });
  await outage;
  expect(await servers.lines(table)).toEqual(['1', '2']);
});
