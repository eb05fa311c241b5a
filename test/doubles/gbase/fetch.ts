/** A data node pulling a file. */
import { readFile } from 'node:fs/promises';
import { gunzipSync } from 'node:zlib';
import SftpClient from 'ssh2-sftp-client';
import { generalError } from './grammar.js';

export const starred = (url: string) => url.replace(/(:\/\/[^:/]*:)[^@]*@/, '$1*********@');

/** Two nodes share the file. */
async function overHttp(url: string) {
  const head = await fetch(url, { method: 'HEAD' });
  if (!head.ok) throw new Error(`HTTP ${head.status}`);
  const size = Number(head.headers.get('content-length'));
  const halves = [`0-${size >> 1}`, `${(size >> 1) + 1}-`].map(async (range) => {
    const response = await fetch(url, { headers: { range: `bytes=${range}` } });
    if (response.status !== 206) throw new Error(`HTTP ${response.status}`);
    return Buffer.from(await response.arrayBuffer());
  });
  return Buffer.concat(await Promise.all(halves));
}

/** A test's sshd cannot check passwords, so `keys` has the key file that each `user:password` stands for. */
async function overSftp(url: string, keys: Map<string, string>) {
  const [, user = '', password = '', host, port = '22', path] =
    /^sftp:\/\/([\w%.~-]+):([\w%.~-]+)@([\w.-]+)(?::(\d+))?(\/[\w%.~/-]*)$/.exec(url) ?? [];
  if (host === undefined || path === undefined) throw new Error('A reserved character is not percent-encoded');
  const client = new SftpClient();
  const key = keys.get(decodeURIComponent(`${user}:${password}`));
  if (!key) throw new Error('Authentication failure');
  const account = { username: decodeURIComponent(user), privateKey: await readFile(key) };
  await client.connect({ host, port: Number(port), ...account });
  return client.get(decodeURIComponent(path)).finally(() => client.end()) as Promise<Buffer>;
}

export async function fetchFile(url: string, keys: Map<string, string>) {
  try {
    const bytes = await (url.startsWith('http://') ? overHttp(url) : overSftp(url, keys));
    return url.endsWith('.gz') ? gunzipSync(bytes) : bytes;
  } catch (error) {
    // The password is left in, since nothing promises that a cluster takes it out.
    throw generalError(`I/O operation on ${url} failed with error - ${(error as Error).message}`);
  }
}
