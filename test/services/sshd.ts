import { mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { freePort, scratchFolder, startServer } from './process.js';
import { debianProgram, run } from './programs.js';

export type SshdService = Awaited<ReturnType<typeof startSshd>>;

/** OpenSSH, serving SFTP to the current user, who starts in the empty folder `root`. `options` are a job's connection. */
export async function startSshd() {
  const sshd = await debianProgram('sshd', 'openssh-server');
  const keygen = await debianProgram('ssh-keygen', 'openssh-client');
  const [folder, port] = await Promise.all([scratchFolder('sshd'), freePort()]);
  const makeKey = async (name: string, type: string) => {
    const path = join(folder, name);
    await run(keygen, ['-q', '-t', type, '-N', '', '-C', '', '-f', path]);
    return { path, publicKey: (await readFile(`${path}.pub`, 'utf8')).trim() };
  };
  const [ed25519, ecdsa, user] = await Promise.all([
    makeKey('host-ed25519', 'ed25519'),
    makeKey('host-ecdsa', 'ecdsa'),
    makeKey('user', 'ed25519'),
  ]);
  const root = join(folder, 'files');
  await mkdir(root);
  // As root, sshd will not start without its privilege-separation folder.
  if (process.getuid?.() === 0) await mkdir('/run/sshd', { recursive: true, mode: 0o755 });
  const settings = [
    `ListenAddress 127.0.0.1:${port}`,
    `HostKey ${ed25519.path}`,
    `HostKey ${ecdsa.path}`,
    `AuthorizedKeysFile ${user.path}.pub`,
    'PidFile none',
    'StrictModes no',
    'UsePAM no',
    'PasswordAuthentication no',
    'KbdInteractiveAuthentication no',
    'DisableForwarding yes',
    'MaxStartups 100',
    `Subsystem sftp internal-sftp -d ${root}`,
  ];
  await writeFile(join(folder, 'config'), `${settings.join('\n')}\n`);
  const server = await startServer(sshd, ['-D', '-e', '-f', join(folder, 'config')], port);
  return {
    port,
    root,
    hostKeys: { ed25519, ecdsa },
    options: {
      type: 'sftp' as const,
      host: '127.0.0.1',
      port,
      user: userInfo().username,
      privateKey: user.path,
      hostKey: ed25519.publicKey,
    },
    async stop() {
      await server.stop();
      await rm(folder, { recursive: true, force: true });
    },
  };
}
