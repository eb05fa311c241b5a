import { type SpawnOptions, spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { chmod, mkdtemp, realpath } from 'node:fs/promises';
import { connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

/** Below the range from which `listen(0)` and outgoing connections draw, so that it stays free while a slow server starts. */
export async function freePort(): Promise<number> {
  const port = randomInt(10_000, 32_000);
  const server = createServer().listen(port, '127.0.0.1');
  if (!(await once(server, 'listening').catch(() => false))) return freePort();
  await new Promise((closed) => server.close(closed));
  return port;
}

/** Open to other users, since some servers refuse to run as root. */
export async function scratchFolder(name: string) {
  const folder = await realpath(await mkdtemp(join(tmpdir(), `loadline-${name}-`)));
  await chmod(folder, 0o755);
  return folder;
}

/** Polls until `look` gives something truthy, and gives that. */
export async function until<T>(what: string, look: () => T | Promise<T>, timeoutMs = 120_000, everyMs = 50) {
  for (const deadline = Date.now() + timeoutMs; Date.now() < deadline; await sleep(everyMs)) {
    const found = await look();
    if (found) return found;
  }
  throw new Error(`Timed out waiting for ${what}.`);
}

export function isListening(port: number) {
  const socket = connect(port, '127.0.0.1');
  return once(socket, 'connect')
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy());
}

/** Starts a server and waits until it listens. If it exits first, the error has its output. */
export async function startServer(command: string, args: string[], port: number, options: SpawnOptions = {}) {
  const child = spawn(command, args, { stdio: ['ignore', 'pipe', 'pipe'], ...options });
  let output = '';
  for (const stream of [child.stdout, child.stderr]) {
    stream?.on('data', (text) => {
      output = (output + text).slice(-20_000);
    });
  }
  const exited = once(child, 'exit');
  const kill = () => child.kill('SIGKILL');
  process.once('exit', kill);
  await until(
    `${command} to listen`,
    () => {
      if (child.exitCode !== null || child.signalCode) throw new Error(`${command} exited:\n${output}`);
      return isListening(port);
    },
    300_000,
  );
  return {
    pid: child.pid as number,
    output: () => output,
    async stop(signal: NodeJS.Signals = 'SIGKILL') {
      process.off('exit', kill);
      child.kill(signal);
      await exited;
    },
  };
}
