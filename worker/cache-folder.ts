import { homedir } from 'node:os';
import { join } from 'node:path';
import type { Variables } from './deployment.js';

/** For what one user can fetch or make again. */
export const cacheOf = (variables: Variables): string =>
  variables.LOADLINE_CACHE || join(variables.XDG_CACHE_HOME || join(homedir(), '.cache'), 'loadline');
