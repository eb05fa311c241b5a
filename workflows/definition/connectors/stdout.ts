import { z } from 'zod';
import { targetOptions } from '../options.js';
import { checkLayout, complainTo, textWriting } from './file-writing.js';

export const stdoutTarget = z
  .strictObject({
    type: z.literal('stdout'),
    format: z.enum(['csv', 'text', 'jsonl']).default('csv').describe('How the rows are printed.'),
    ...textWriting,
    mode: targetOptions.mode.default('append').describe('Either way, every run prints its rows.'),
  })
  .superRefine((options, context) => checkLayout(options, complainTo(context)));
