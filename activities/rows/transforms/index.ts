import type { Column } from '../../../workflows/definition/column-types.js';
import type { TransformOptions } from '../../../workflows/definition/transforms.js';
import type { Context } from '../../context.js';
import type { Chunk, RowContext, StagedRows } from '../chunk.js';

export interface TransformContext extends RowContext {
  /** The local folder that the engine will be asked to write the result to. */
  readonly workspace: string;
}

export interface Transform {
  /** The columns of the result, known before any row is read. */
  columns(input: readonly Column[], context: Context): Promise<readonly Column[]>;
  run(input: StagedRows, context: TransformContext): AsyncIterable<Chunk>;
}

/** `files` holds the step's shipped files, in base64, by their paths in the job. */
export async function openTransform(
  options: TransformOptions,
  files: Readonly<Record<string, string>>,
): Promise<Transform> {
  if (options.script) return (await import('./script.js')).scriptTransform(options.script, files);
  return (await import('./sql.js')).sqlTransform(options.sql ?? '');
}
