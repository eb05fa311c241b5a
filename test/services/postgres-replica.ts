import { chown, rm } from 'node:fs/promises';
import { join } from 'node:path';
import pg from 'pg';
import { postgresAccount, type startPostgres } from './postgres.js';
import { freePort, scratchFolder, startServer, until } from './process.js';
import { debianProgram, run } from './programs.js';

/** A streaming replica of the system's PostgreSQL. It takes its settings from the defaults, and `settings`. */
export async function startPostgresReplica(
  primary: Awaited<ReturnType<typeof startPostgres>>,
  settings: string[] = [],
) {
  const [folder, port, owner] = await Promise.all([scratchFolder('replica'), freePort(), postgresAccount()]);
  if (owner) await chown(folder, owner.uid, owner.gid);
  const [data, as] = [join(folder, 'data'), { ...owner, cwd: folder }];
  const { host, user, password } = primary.options;
  const from = `host=${host} port=${primary.options.port} user=${user} password=${password}`;
  const backup = ['-D', data, '-d', from, '--write-recovery-conf', '--checkpoint=fast', '--no-sync'];
  await run(await debianProgram('pg_basebackup', 'postgresql'), backup, as);
  const all = ['listen_addresses=127.0.0.1', `port=${port}`, 'unix_socket_directories=', 'fsync=off', ...settings];
  const flags = ['-D', data, ...all.flatMap((setting) => ['-c', setting])];
  const daemon = await startServer(await debianProgram('postgres', 'postgresql'), flags, port, as);
  const options = { ...primary.options, port };
  const admin = (await until('the replica to start', () => {
    const client = new pg.Client(options).on('error', () => {});
    return client.connect().then(
      () => client,
      () => undefined,
    );
  })) as pg.Client;
  return {
    options,
    sql: async (text: string) => ([await admin.query(text)].flat().at(-1)?.rows ?? []) as Record<string, unknown>[],
    async stop() {
      await admin.end();
      await daemon.stop('SIGQUIT');
      await rm(folder, { recursive: true, force: true });
    },
  };
}
