import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { postgresAccount, type startPostgres } from './postgres.js';
import { freePort, scratchFolder, startServer } from './process.js';
import { debianProgram } from './programs.js';

type Postgres = Awaited<ReturnType<typeof startPostgres>>;

/** A real PgBouncer in transaction mode, for every database and role of `postgres`. `settings` are as `name=value`. */
export async function startPgbouncer({ options }: Postgres, settings: string[] = []) {
  const server = await debianProgram('pgbouncer', 'pgbouncer');
  const [folder, port, owner] = await Promise.all([scratchFolder('pgbouncer'), freePort(), postgresAccount()]);
  const [config, users] = [join(folder, 'pgbouncer.ini'), join(folder, 'users')];
  const lines = [
    '[databases]',
    `* = host=${options.host} port=${options.port} auth_user=${options.user}`,
    '[pgbouncer]',
    'listen_addr=127.0.0.1',
    `listen_port=${port}`,
    'unix_socket_dir=',
    'auth_type=scram-sha-256',
    `auth_file=${users}`,
    'pool_mode=transaction',
    ...settings,
  ];
  await writeFile(users, `"${options.user}" "${options.password}"\n`, { mode: 0o644 });
  await writeFile(config, `${lines.join('\n')}\n`, { mode: 0o644 });
  const daemon = await startServer(server, [config], port, { ...owner, cwd: folder });
  return {
    options: { ...options, port },
    async stop() {
      await daemon.stop();
      await rm(folder, { recursive: true, force: true });
    },
  };
}

/** The same server, with `options` that lead through a pooler. `sql` still goes straight to it, and `stop` stops both. */
export async function behindPgbouncer(postgres: Postgres, settings: string[] = []): Promise<Postgres> {
  const pooler = await startPgbouncer(postgres, settings);
  return { ...postgres, options: pooler.options, stop: () => pooler.stop().then(postgres.stop) };
}
