import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { chmod, readFile, symlink } from 'node:fs/promises';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { basename, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { temporalProgram } from '../../worker/embedded/binary.js';
import { run } from '../services/programs.js';
import { testFolder } from '../support/folder.js';

/** A machine with no package tools, and a mirror of the releases on loopback. */
async function bareMachine(isTampered: boolean) {
  const folder = await testFolder({ 'release/temporal': '#!/bin/sh\necho from the mirror\n' });
  await chmod(join(folder, 'release/temporal'), 0o755);
  await run('tar', ['-czf', '../archive', 'temporal'], { cwd: join(folder, 'release') });
  const archive = await readFile(join(folder, 'archive'));
  const checksum = createHash('sha256')
    .update(isTampered ? 'other bytes' : archive)
    .digest('hex');
  const checksums = ['amd64', 'arm64']
    .map((arch) => `${checksum}  temporal_cli_1.7.0_${process.platform}_${arch}.tar.gz\n`)
    .join('');
  const mirror = createServer(({ url = '' }, response) =>
    response.end(basename(url) === 'checksums.txt' ? checksums : archive),
  ).listen(0, '127.0.0.1');
  await once(mirror, 'listening');
  onTestFinished(() => void mirror.close().closeAllConnections());
  return {
    PATH: folder,
    LOADLINE_CACHE: join(folder, 'cache'),
    LOADLINE_TEMPORAL_RELEASES: `http://127.0.0.1:${(mirror.address() as AddressInfo).port}`,
  };
}

test('the server is fetched from a mirror once, and then found in the cache or on PATH', async () => {
  const variables = await bareMachine(false);
  const said: string[] = [];
  const find = () => temporalProgram(variables, (message) => said.push(message));
  const [program] = await Promise.all([find(), find()]);
  expect((await run(program, [])).stdout).toBe('from the mirror\n');
  expect(said).toEqual([expect.stringContaining("makers' release")]);
  await symlink(program, join(variables.PATH, 'temporal'));
  expect(await find()).toBe(join(variables.PATH, 'temporal'));
});

test('an archive that does not match its checksum is refused', async () => {
  await expect(temporalProgram(await bareMachine(true), () => {})).rejects.toThrow(
    /Put it on PATH.*does not match its SHA-256/s,
  );
});
