import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { connectAsRoot, createLoader } from './mysql.js';
import { freePort, scratchFolder, startServer } from './process.js';
import { debianProgram, run } from './programs.js';

/** A real MariaDB with the database `test`. `options` are those of a job's connection. */
export async function startMariadb(flags: string[] = [], env: Record<string, string> = {}) {
  const server = await debianProgram('mariadbd', 'mariadb-server');
  const [folder, port] = await Promise.all([scratchFolder('mariadb'), freePort()]);
  const socketPath = join(folder, 'socket');
  const common = [
    '--no-defaults',
    `--datadir=${join(folder, 'data')}`,
    // A server that starts clears every temporary table in this folder, its own or not.
    `--tmpdir=${folder}`,
    ...(process.getuid?.() === 0 ? ['--user=root'] : []),
  ];
  await run(await debianProgram('mariadb-install-db', 'mariadb-server'), [
    ...common,
    '--skip-test-db',
    '--auth-root-authentication-method=normal',
  ]);
  const listening = ['--bind-address=127.0.0.1', `--port=${port}`, `--socket=${socketPath}`];
  const daemon = await startServer(
    server,
    [...common, ...listening, '--character-set-server=utf8mb4', ...flags],
    port,
    { env: { ...process.env, ...env } },
  );
  const admin = await connectAsRoot(port);
  return {
    options: await createLoader(admin, port, 'mariadb-secret'),
    pid: daemon.pid,
    /** As root. */
    sql: async (text: string, values?: unknown[]) => (await admin.query(text, values))[0] as Record<string, unknown>[],
    async stop() {
      admin.destroy();
      await daemon.stop();
      await rm(folder, { recursive: true, force: true });
    },
  };
}
