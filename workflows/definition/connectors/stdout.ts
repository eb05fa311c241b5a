import { z } from 'zod';
import { targetOptions } from '../options.js';

export const stdoutTarget = z.strictObject({
  type: z.literal('stdout'),
  mode: targetOptions.mode.default('append'),
});
