import type { startMariadb } from '../services/mariadb.js';
import { relationalTarget } from './relational.js';

/** `server` is asked when a target is made, so it may be one that `beforeAll` starts. */
export const mysqlTable = (server: () => Awaited<ReturnType<typeof startMariadb>>) => relationalTarget('mysql', server);
