import { z } from 'zod';
import { databaseOptions, nonEmpty, targetOptions } from '../options.js';

export const paloServer = z.strictObject({ type: z.literal('palo'), ...databaseOptions(9030) });

export const paloTarget = paloServer.extend({ table: nonEmpty.describe('The table.'), ...targetOptions });
