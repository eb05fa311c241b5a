import { z } from 'zod';
import { databaseOptions, nonEmpty, targetOptions } from '../options.js';

export const gbaseServer = z.strictObject({ type: z.literal('gbase'), ...databaseOptions(5258) });

export const gbaseTarget = gbaseServer.extend({ table: nonEmpty.describe('The table.'), ...targetOptions });
