import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { afterAll, beforeAll, onTestFinished } from 'vitest';
import { freshId } from '../../activities/digest.js';
import { startMariadb } from '../services/mariadb.js';
import { startPostgres } from '../services/postgres.js';

export const DATABASES = ['mysql', 'postgres'] as const;

export type DatabaseType = (typeof DATABASES)[number];

/** Both servers, for a test file. They keep a zone with daylight saving, and not the job's or the process's. */
export function useDatabases(more = async (): Promise<{ mysql?: string[]; postgres?: string[] }> => ({})) {
  const servers = {
    mysql: undefined as unknown as Awaited<ReturnType<typeof startMariadb>>,
    postgres: undefined as unknown as Awaited<ReturnType<typeof startPostgres>>,
    /** A new table, as a job's `from` or `to`. */
    async table(type: DatabaseType, definition: string, values?: string) {
      const table = `t_${freshId()}`;
      await servers[type].sql(`CREATE TABLE ${table} ${definition}`);
      if (values) await servers[type].sql(`INSERT INTO ${table} ${values}`);
      return { type, ...servers[type].options, table };
    },
    /** A table's rows in order, each as its values' text joined by bars. */
    async lines({ type, table }: { type: DatabaseType; table: string }, columns = '*') {
      const rows = await servers[type].sql(`SELECT ${columns} FROM ${table} ORDER BY 1`);
      return rows.map((row) => Object.values(row).map(String).join('|'));
    },
  };
  beforeAll(async () => {
    const { mysql = [], postgres = [] } = await more();
    [servers.mysql, servers.postgres] = await Promise.all([
      startMariadb(['--innodb-flush-log-at-trx-commit=0', ...mysql], { TZ: 'America/New_York' }),
      startPostgres([
        'fsync=off',
        'timezone=Europe/Amsterdam',
        'datestyle=SQL,DMY',
        'bytea_output=escape',
        ...postgres,
      ]),
    ]);
  });
  afterAll(() => Promise.all([servers.mysql?.stop(), servers.postgres?.stop()]));
  return servers;
}

/**
 * A port that leads to `port`, and cuts one connection: when `shouldCut` says so of the server's next bytes.
 * With `stall`, that connection stays open at both ends instead, and its answers are held until `resume`.
 */
export async function cutOnce(
  port: number,
  shouldCut: (seen: { lastSent: string; received: number }) => boolean,
  how: 'close' | 'stall' = 'close',
) {
  const state = { port: 0, hasCut: false, resume() {} };
  const sockets: Socket[] = [];
  const proxy = createServer((client) => {
    const server = connect(port, '127.0.0.1');
    const seen = { lastSent: '', received: 0 };
    sockets.push(client, server);
    client.on('data', (bytes) => {
      seen.lastSent = bytes.toString('latin1');
      server.write(bytes);
    });
    server.on('data', (bytes) => {
      seen.received += bytes.length;
      if (state.hasCut || !shouldCut(seen)) return void client.write(bytes);
      state.hasCut = true;
      if (how === 'close') return void server.destroy();
      client.cork();
      client.write(bytes);
      state.resume = () => client.uncork();
    });
    client.on('error', () => {}).on('close', () => server.destroy());
    server.on('error', () => {}).on('close', () => (client.writableCorked ? client.destroy() : client.end()));
  }).listen(0, '127.0.0.1');
  await once(proxy, 'listening');
  onTestFinished(() => {
    for (const socket of sockets) socket.destroy();
    proxy.close();
  });
  state.port = (proxy.address() as AddressInfo).port;
  return state;
}
