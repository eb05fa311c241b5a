import { cp, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { type Connection, createConnection } from 'mysql2/promise';
import { freePort, scratchFolder, startServer } from './process.js';
import { cached, condaPackages, run } from './programs.js';

export type MysqlVersion = '5.7' | '8.0' | '8.4' | '9';

/** Undefined where this processor has no build of that version. */
export const installMysql = (version: MysqlVersion) =>
  condaPackages(version === '5.7' ? 'mysql=5.7' : `mysql-server=${version}`);

export async function connectAsRoot(port: number) {
  const admin = await createConnection({
    host: '127.0.0.1',
    port,
    user: 'root',
    charset: 'utf8mb4',
    multipleStatements: true,
    dateStrings: true,
    supportBigNumbers: true,
    jsonStrings: true,
  });
  admin.on('error', () => {});
  await admin.query('CREATE DATABASE IF NOT EXISTS test CHARACTER SET utf8mb4; USE test');
  return admin;
}

/** Gives a job's connection options. It does not log in, since the server would then remember the password. */
export async function createLoader(admin: Connection, port: number, password: string) {
  for (const host of ['localhost', '127.0.0.1']) {
    await admin.query('CREATE USER loader@? IDENTIFIED BY ?; GRANT ALL ON *.* TO loader@?', [host, password, host]);
  }
  return { host: '127.0.0.1', port, user: 'loader', password, database: 'test' };
}

/** Oracle's MySQL in its default settings, with the database `test`. `options` are those of a job's connection. */
export async function startMysql(version: MysqlVersion, flags: string[] = [], env: Record<string, string> = {}) {
  const prefix = await installMysql(version);
  if (!prefix) throw new Error(`MySQL ${version} is not built for this processor.`);
  const server = join(prefix, 'bin', 'mysqld');
  const common = ['--no-defaults', `--basedir=${prefix}`, ...(process.getuid?.() === 0 ? ['--user=root'] : [])];
  const pristine = await cached(`mysql-data-${version}`, async (draft) => {
    await run(server, [...common, '--initialize-insecure', `--datadir=${draft}`]);
    // It holds the server_uuid. Without it, each copy makes its own.
    await rm(join(draft, 'auto.cnf'));
  });
  const [folder, port] = await Promise.all([scratchFolder('mysql'), freePort()]);
  const data = join(folder, 'data');
  await cp(pristine, data, { recursive: true });
  const places = [`--datadir=${data}`, `--tmpdir=${folder}`, `--socket=${join(folder, 'socket')}`];
  // The X protocol has its own port, and would listen on every interface.
  const listening = ['--bind-address=127.0.0.1', `--port=${port}`, '--loose-mysqlx=OFF'];
  // This build of 5.7 looks elsewhere for its error messages, and would give bare numbers.
  if (version === '5.7') places.push(`--lc-messages-dir=${join(prefix, 'share', 'mysql')}`);
  const start = () =>
    startServer(server, [...common, ...places, ...listening, ...flags], port, { env: { ...process.env, ...env } });
  let daemon = await start();
  let admin = await connectAsRoot(port);
  return {
    options: await createLoader(admin, port, 'mysql-secret'),
    get pid() {
      return daemon.pid;
    },
    /** Where the server keeps the keys and certificates that it generated. */
    data,
    /** As root. */
    sql: async (text: string, values?: unknown[]) => (await admin.query(text, values))[0] as Record<string, unknown>[],
    async restart() {
      admin.destroy();
      await daemon.stop('SIGTERM');
      daemon = await start();
      admin = await connectAsRoot(port);
    },
    async stop() {
      admin.destroy();
      await daemon.stop();
      await rm(folder, { recursive: true, force: true });
    },
  };
}
