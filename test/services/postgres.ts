import { chown, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import pg from 'pg';
import { freePort, scratchFolder, startServer, until } from './process.js';
import { condaPackagesForAnyUser, debianProgram, run } from './programs.js';

/** PostgreSQL refuses to run as root. */
export async function postgresAccount() {
  if (process.getuid?.() !== 0) return undefined;
  const id = async (flag: string) => Number((await run('id', [flag, 'postgres'])).stdout);
  return { uid: await id('-u'), gid: await id('-g') };
}

export type PostgresVersion = '10' | '18';

/** Undefined where this processor has no build of that version. */
export const installPostgres = (version: PostgresVersion) => condaPackagesForAnyUser(`postgresql=${version}`, 'tzdata');

async function program(name: string, version?: PostgresVersion) {
  if (!version) return debianProgram(name, 'postgresql');
  const prefix = await installPostgres(version);
  if (!prefix) throw new Error(`PostgreSQL ${version} is not built for this processor.`);
  return join(prefix, 'bin', name);
}

/**
 * A real PostgreSQL: the system's, unless a version is named. `options` are those of a job's connection, and `settings`
 * are as `name=value`.
 */
export async function startPostgres(settings: string[] = [], version?: PostgresVersion) {
  const server = await program('postgres', version);
  const [folder, port, owner] = await Promise.all([scratchFolder('postgres'), freePort(), postgresAccount()]);
  const options = { host: '127.0.0.1', port, user: 'loader', password: 'postgres-secret', database: 'postgres' };
  const [data, passwordFile, as] = [join(folder, 'data'), join(folder, 'password'), { ...owner, cwd: folder }];
  await writeFile(passwordFile, options.password, { mode: 0o644 });
  if (owner) await chown(folder, owner.uid, owner.gid);
  const login = [`--username=${options.user}`, `--pwfile=${passwordFile}`, '--auth=scram-sha-256'];
  const initdb = await program('initdb', version);
  await run(initdb, ['-D', data, ...login, '--encoding=UTF8', '--locale=C', '--no-sync'], as);
  const all = ['listen_addresses=127.0.0.1', `port=${port}`, 'unix_socket_directories=', ...settings];
  const daemon = await startServer(server, ['-D', data, ...all.flatMap((setting) => ['-c', setting])], port, as);
  // It listens a moment before it lets anyone in.
  const admin = (await until('PostgreSQL to start', () => {
    const client = new pg.Client({ ...options, types: { getTypeParser: () => String } });
    client.on('error', () => {});
    return client.connect().then(
      () => client,
      () => undefined,
    );
  })) as pg.Client;
  return {
    options,
    pid: daemon.pid,
    data,
    /** The rows of the last statement, with every value as text. */
    sql: async (text: string, values?: unknown[]) =>
      ([await admin.query(text, values)].flat().at(-1)?.rows ?? []) as Record<string, unknown>[],
    async stop() {
      await admin.end();
      await daemon.stop('SIGQUIT');
      await rm(folder, { recursive: true, force: true });
    },
  };
}
