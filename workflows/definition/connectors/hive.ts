import { z } from 'zod';
import { column, columnList, localPath, nonEmpty, partition, targetOptions, text } from '../options.js';
import { storeLocation } from './stores.js';

const tableName = z
  .string()
  .regex(/^\w{1,128}$/, 'A table name is letters, digits and underscores.')
  // Hive ignores the case of names, so two spellings must not make two folders.
  .toLowerCase();

const warehouse = {
  warehouse: z
    .union([localPath, storeLocation])
    .optional()
    .describe('A folder, or a folder on a store. By default, warehouse/ under LOADLINE_HOME.'),
};

const table = { ...warehouse, table: tableName.describe('The table.') };

const written = {
  ...table,
  description: text.optional().describe("The table's comment."),
  columns: columnList(column).optional().describe("The table's columns. By default, those of the input."),
  ...targetOptions,
};

export const hiveTarget = z.strictObject({ type: z.literal('hive'), ...written, partition: partition.optional() });

export const taTarget = z.strictObject({
  type: z.literal('ta'),
  appid: nonEmpty.describe("The project's appid. The project must exist and be online."),
  ...written,
  partition: nonEmpty.describe('The value of $pt, such as 20260101.'),
  receiver: z.url().optional().describe("TA's receiver, which is asked whether it knows the appid."),
  projects: z
    .record(z.string(), z.enum(['online', 'offline']))
    .optional()
    .describe('Each appid with its state.'),
});

export const hiveSource = z.strictObject({ type: z.literal('hive'), ...table, partition: partition.optional() });

export const taSource = z.strictObject({ type: z.literal('ta'), ...table, partition: nonEmpty.optional() });

export const hiveServer = z.strictObject({ type: z.literal('hive') });

export const taServer = z.strictObject({ type: z.literal('ta') });
