/** Real sources: a folder of files, and a table in two databases. */
import { mkdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { createConnection } from 'mysql2/promise';
import pg from 'pg';
import type { DatabaseType, Servers } from '../../support/databases.js';
import { writeFiles } from '../../support/folder.js';
import { compactDateOf, type Driver, folderOf, type Row } from '../driver.js';
import type { Setting } from '../sequences.js';

export type TestSource = Pick<Driver, 'write' | 'commit' | 'clearSource' | 'changeFile' | 'close'>;

const SHARDS = [0, 1];

export const shardOf = (servers: Servers, type: DatabaseType, index: number) => ({
  ...servers[type].options,
  database: `shard${index}`,
});

export async function createShards(servers: Servers) {
  for (const type of servers.types)
    for (const index of SHARDS) await servers[type].sql(`CREATE DATABASE shard${index}`);
}

export function fileSource(setting: Setting, folder: string): TestSource {
  const paths = new Map<Row, string>();
  return {
    async write(row) {
      const name = `${folderOf(setting, row)}/f${row.serial}.csv`;
      await writeFiles(folder, { [name]: `serial\n${row.serial}\n` });
      paths.set(row, join(folder, name));
    },
    async changeFile(row, how) {
      const path = paths.get(row) ?? '';
      const moved = how === 'move file' ? join(dirname(path), 'done', basename(path)) : `${path}.gz`;
      if (moved.endsWith('.gz.gz')) return;
      await mkdir(dirname(moved), { recursive: true });
      if (how === 'move file') await rename(path, moved);
      else await writeFile(moved, gzipSync(await readFile(path))).then(() => rm(path));
      paths.set(row, moved);
    },
    clearSource: () => rm(join(folder, 'in'), { recursive: true, force: true }),
    commit: async () => {},
    close: async () => {},
  };
}

async function connect(servers: Servers, type: DatabaseType, shard: number) {
  const options = shardOf(servers, type, shard);
  const client = type === 'mysql' ? await createConnection(options) : new pg.Client(options);
  if (client instanceof pg.Client) await client.connect();
  return client as { query(text: string): Promise<unknown>; end(): Promise<void> };
}

export async function tableSource(servers: Servers, type: DatabaseType, table: string): Promise<TestSource> {
  const sessions = await Promise.all(SHARDS.map((shard) => connect(servers, type, shard)));
  const onEach = async (text: string) => void (await Promise.all(sessions.map((session) => session.query(text))));
  const id = type === 'mysql' ? 'int AUTO_INCREMENT' : 'serial';
  await onEach(`CREATE TABLE ${table} (id ${id} PRIMARY KEY, serial int, tenant int, dt char(8))`);
  const open: typeof sessions = [];
  let committing: Promise<unknown> = Promise.resolve();
  async function commit() {
    const ending = open.splice(0).map((session) => session.query('COMMIT').then(() => session.end()));
    committing = Promise.all([committing, ...ending]);
    await committing;
  }
  return {
    async write({ serial, tenant, day, shard }, inOpenTransaction) {
      const session = inOpenTransaction ? await connect(servers, type, shard) : sessions[shard];
      if (session && inOpenTransaction) await session.query('BEGIN').then(() => open.push(session));
      await session?.query(
        `INSERT INTO ${table} (serial, tenant, dt) VALUES (${serial}, ${tenant}, '${compactDateOf(day)}')`,
      );
    },
    commit,
    clearSource: (how) =>
      onEach(
        how === 'delete' ? `DELETE FROM ${table}` : `TRUNCATE ${table}${type === 'mysql' ? '' : ' RESTART IDENTITY'}`,
      ),
    changeFile: () => Promise.reject(new Error('A table has no files.')),
    close: () => commit().then(async () => void (await Promise.all(sessions.map((session) => session.end())))),
  };
}
