/**
 * The double as a process: `npx jiti test/doubles/doris/main.ts [--discard] ["CREATE TABLE …"]…`.
 * It prints one line of JSON with its ports and account, and serves until it is ended. With `--discard` it only counts
 * lines, which `SELECT COUNT(*)` then gives.
 */
import { parseArgs } from 'node:util';
import { startDoris } from './index.js';

const { values, positionals } = parseArgs({ options: { discard: { type: 'boolean' } }, allowPositionals: true });
const doris = await startDoris({ discard: values.discard ?? false });
for (const statement of positionals) await doris.sql(statement);
const address = ({ port }: { port: number }) => `127.0.0.1:${port}`;
console.log(
  JSON.stringify({ ...doris.options, leaderNodes: [address(doris.leader)], computeNodes: doris.nodes.map(address) }),
);
