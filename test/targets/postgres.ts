import type { startPostgres } from '../services/postgres.js';
import { relationalTarget } from './relational.js';

/** `server` is asked when a target is made, so it may be one that `beforeAll` starts. */
export const postgresTable = (server: () => Awaited<ReturnType<typeof startPostgres>>) =>
  relationalTarget('postgres', server);
