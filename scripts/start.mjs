// Loads the example file into a partition and shows the rows.
import { spawnSync } from 'node:child_process';

for (const args of [
  ['run', 'examples/orders/job.yaml'],
  ['query', 'select * from orders order by id'],
]) {
  console.error(`\n$ loadline ${args.map((arg) => (arg.includes(' ') ? `"${arg}"` : arg)).join(' ')}`);
  const { status } = spawnSync(process.execPath, ['dist/client/bin.cjs', ...args], { stdio: 'inherit' });
  if (status !== 0) process.exit(status ?? 1);
}
console.error('\nThe Temporal UI stays up for the link above. Stop it with: npx loadline server stop');
