import { z } from 'zod';
import { targetOptions } from '../options.js';

export function fileWriting(path: z.ZodString) {
  return z.object({
    path: path.describe('The folder.'),
    ...targetOptions,
  });
}
