import { readFile } from 'node:fs/promises';
import { resolve } from 'node:path';

type Pem = 'ca' | 'cert' | 'key';

/** Node's TLS options for a connection's `tls`, or undefined when it is off. The server is always verified. */
export async function tlsOptions(
  tls: boolean | { readonly [Name in Pem]?: string | undefined },
  directory: string,
): Promise<({ rejectUnauthorized: true } & { [Name in Pem]?: string }) | undefined> {
  if (tls === false) return undefined;
  const files = Object.entries(tls).map(async ([name, path]) => [
    name,
    await readFile(resolve(directory, path), 'utf8'),
  ]);
  return { ...Object.fromEntries(await Promise.all(files)), rejectUnauthorized: true };
}
