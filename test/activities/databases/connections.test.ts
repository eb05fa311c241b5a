import { chown, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import type { Context } from '../../../activities/context.js';
import { firstValue } from '../../../activities/databases/database.js';
import { openMysqlDatabase } from '../../../activities/databases/mysql.js';
import { openPostgresDatabase } from '../../../activities/databases/postgres.js';
import { STALL_CHECK_MS } from '../../../activities/databases/stalls.js';
import { postgresAccount } from '../../services/postgres.js';
import { scratchFolder, until } from '../../services/process.js';
import { debianProgram, run } from '../../services/programs.js';
import { cutOnce, DATABASES, useDatabases } from '../../support/databases.js';
import { testFolder } from '../../support/folder.js';
import { loadDirectly } from '../../support/steps.js';

let [certificates, ca] = ['', ''];
afterAll(() => rm(certificates, { recursive: true, force: true }));

const servers = useDatabases(async () => {
  certificates = await scratchFolder('certificates');
  ca = join(certificates, 'ca.pem');
  const key = join(certificates, 'key.pem');
  await run(await debianProgram('openssl', 'openssl'), [
    ...'req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=database -addext subjectAltName=IP:127.0.0.1'.split(' '),
    ...['-keyout', key, '-out', ca],
  ]);
  const owner = await postgresAccount();
  if (owner) for (const path of [certificates, key]) await chown(path, owner.uid, owner.gid);
  return {
    mysql: [`--ssl-cert=${ca}`, `--ssl-key=${key}`],
    postgres: ['ssl=on', `ssl_cert_file=${ca}`, `ssl_key_file=${key}`],
  };
});

describe.each(DATABASES)('%s', (type) => {
  function open(more: object) {
    const context = {
      signal: new AbortController().signal,
      directory: '.',
      defer: (end: () => void) => onTestFinished(end),
    };
    const options = { ...servers[type].options, tls: false, ...more };
    return (type === 'mysql' ? openMysqlDatabase : openPostgresDatabase)(options, context as unknown as Context);
  }

  test('reads and writes over TLS', async () => {
    const [from, to] = [
      await servers.table(type, '(id int)', 'VALUES (1), (2)'),
      await servers.table(type, '(id int)'),
    ];
    const tls = { ca };
    await loadDirectly(await testFolder(), { from: { ...from, tls }, to: { ...to, tls, mode: 'append' } });
    expect(await servers.lines(to)).toEqual(['1', '2']);
    const version =
      type === 'mysql'
        ? "SELECT variable_value FROM information_schema.session_status WHERE variable_name = 'SSL_VERSION'"
        : 'SELECT version FROM pg_stat_ssl WHERE pid = pg_backend_pid()';
    expect(await firstValue(await open({ tls }), version)).toMatch(/^TLS/);
  });

  test('refuses an unknown authority, a certificate for another name, and a missing file', async () => {
    for (const [options, message] of [
      [{ tls: true }, /self.signed.*Check tls/],
      [{ tls: { ca }, host: 'localhost' }, /does not match.*Check tls/],
      [{ tls: { ca: 'absent.pem' } }, /tls.ca cannot be read/],
    ] as const) {
      await expect(open(options)).rejects.toMatchObject({
        name: 'PermanentError',
        message: expect.stringMatching(message),
      });
    }
  });

  test.each([false, true])(
    'cuts a stalled connection, but no idle one and no long statement (TLS: %s)',
    async (isTls) => {
      vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
      onTestFinished(() => void vi.useRealTimers());
      const tls = isTls && { ca };
      let isArmed = false;
      const proxy = await cutOnce(servers[type].options.port, () => isArmed, 'stall');
      const table = await servers.table(type, '(id int)', 'VALUES (1)');
      const [idle, blocked] = [await open({ tls }), await open({ tls })];
      await idle.execute('START TRANSACTION');
      await idle.execute(`UPDATE ${table.table} SET id = 2`);
      const long = blocked.execute(`UPDATE ${table.table} SET id = id + 1`);
      for (const _ of [1, 2]) {
        const stalled = await open({ tls, port: proxy.port });
        [isArmed, proxy.hasCut] = [true, false];
        let failure: unknown;
        stalled.rows('SELECT 1').catch((error) => {
          failure = error;
        });
        await until('the answer to be held', async () => proxy.hasCut);
        await until('the connection to be cut', async () => vi.advanceTimersByTime(STALL_CHECK_MS) && failure);
        expect(failure).toMatchObject({ name: 'TransientError', message: expect.stringMatching(/has stalled/) });
        isArmed = false;
      }
      await idle.execute('COMMIT');
      await long;
      expect(await servers.lines(table)).toEqual(['3']);
    },
  );
});
