import os = require('node:os');
import path = require('node:path');

/** For what one user can fetch or make again. CommonJS, since the command needs it before any ES module is loaded. */
export = (variables: Readonly<Record<string, string | undefined>>): string =>
  variables.LOADLINE_CACHE || path.join(variables.XDG_CACHE_HOME || path.join(os.homedir(), '.cache'), 'loadline');
