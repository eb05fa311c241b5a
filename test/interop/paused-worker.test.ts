import { readdirSync, readlinkSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { useCluster } from '../faults/cluster.js';
import { until } from '../services/process.js';

const cluster = useCluster({ workers: 1 });

/** While workflow code runs, the timer that watches it has an event loop of its own. */
const eventLoops = (pid: number) =>
  readdirSync(`/proc/${pid}/fd`).filter((fd) => readlinkSync(`/proc/${pid}/fd/${fd}`).includes('eventpoll')).length;

/** Leaves the process stopped if `isThere` says so of it. */
async function stopIf(pid: number, isThere: () => boolean) {
  process.kill(pid, 'SIGSTOP');
  await sleep(20);
  return isThere() || !process.kill(pid, 'SIGCONT');
}

test('a worker survives a long pause in the middle of workflow code', async () => {
  const job = await cluster.project.write('job.yaml', {
    name: 'paused',
    timezone: 'UTC',
    from: { type: 'generate', rows: 1, columns: [{ name: 'a', value: 'x' }] },
    to: { type: 'hive', table: 't@[{yyyyMMdd}]', mode: 'overwrite' },
  });
  const [pid = 0] = cluster.workers.keys();
  const idle = eventLoops(pid);
  const backfill = await cluster.loadline.backfill(job, { from: '2026-01-01', to: '2026-01-31', parallel: 16 });
  for (let pause = 0; pause < 2; pause++) {
    await until('workflow code to run', () => stopIf(pid, () => eventLoops(pid) > idle), 60_000, 5);
    await sleep(5200);
    process.kill(pid, 'SIGCONT');
    await sleep(500);
    expect(cluster.crashes).toEqual([]);
    expect(cluster.log).not.toContain('execution timed out');
  }
  expect(await backfill.result()).toMatchObject({ status: 'completed' });
});
