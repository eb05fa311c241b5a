import { z } from 'zod';

export const kafkaSource = z.strictObject({ type: z.literal('kafka') });
