import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';

/** Found by name, since the bundled command and the library keep this code at different depths. */
const ROOT = dirname(createRequire(import.meta.url).resolve('loadline/package.json'));

export const packageFile = (path: string): string => join(ROOT, path);
