import { z } from 'zod';
import { databaseOptions, nonEmpty, targetOptions } from '../options.js';

export const mysqlServer = z.strictObject({ type: z.literal('mysql'), ...databaseOptions(3306) });

export const postgresServer = z.strictObject({ type: z.literal('postgres'), ...databaseOptions(5432) });

const writing = {
  table: nonEmpty.describe('The table.'),
  ...targetOptions,
  mode: z.enum(['append', 'overwrite', 'upsert']).describe('upsert replaces rows that have the same key.'),
};

export const mysqlSource = mysqlServer.extend({});

export const postgresSource = postgresServer.extend({});

export const mysqlTarget = mysqlServer.extend(writing);

export const postgresTarget = postgresServer.extend(writing);
