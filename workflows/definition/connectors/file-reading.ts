import { z } from 'zod';
import { column, columnList, duration, flag, integer, nonEmpty, oneOrMany, text } from '../options.js';

export function fileReading(path: z.ZodString) {
  return z.object({
    path: oneOrMany(path).describe('A file, a folder, a glob, or a list of them.'),
    format: z.enum(['csv', 'jsonl', 'lines', 'parquet']).default('csv').describe('How the files are laid out.'),
    columns: columnList(column).optional().describe('Without them, text yields strings named by the header.'),
    delimiter: nonEmpty.prefault(',').describe('Separates csv fields.'),
    quote: nonEmpty.prefault('"').describe('Encloses csv fields, or none.'),
    header: flag.prefault(true).describe('The first csv line names the columns.'),
    skip: integer(0).prefault(0).describe('Lines to pass over at the top of each file.'),
    nullValue: text.optional().describe('The unquoted text that means NULL. By default, an empty field.'),
    reloadChanged: flag.prefault(false).describe('An append takes a file that has changed as a new one.'),
    waitFor: z
      .strictObject({
        marker: path.optional().describe('A file whose arrival says that the input is whole.'),
        timeout: duration.prefault('1h').describe('How long to wait.'),
      })
      .optional()
      .describe('Waits for the marker or, without one, for the files.'),
  });
}

export type FileReading = z.output<ReturnType<typeof fileReading>>;
