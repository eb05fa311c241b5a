import { readFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import { messageOf, PermanentError } from '../../workflows/definition/errors.js';

type Pem = 'ca' | 'cert' | 'key';

/** Node's TLS options for a connection's `tls`, or undefined when it is off. The server is always verified. */
export async function tlsOptions(
  tls: boolean | { readonly [Name in Pem]?: string | undefined },
  directory: string,
): Promise<({ rejectUnauthorized: true } & { [Name in Pem]?: string }) | undefined> {
  if (tls === false) return undefined;
  const files = Object.entries(tls).map(async ([name, path]) => [
    name,
    await readFile(resolve(directory, path), 'utf8').catch((error: unknown) => {
      throw new PermanentError(`tls.${name} cannot be read: ${messageOf(error)}. Every worker needs the file.`);
    }),
  ]);
  return { ...Object.fromEntries(await Promise.all(files)), rejectUnauthorized: true };
}
