import { rm } from 'node:fs/promises';
import type { Column } from '../../workflows/definition/column-types.js';
import { PermanentError } from '../../workflows/definition/errors.js';
import { sum } from '../../workflows/definition/units.js';
import type { Chunk, Origin, Reject } from './chunk.js';
import type { EncodedFile } from './encoding.js';
import { type Engine, QueryError } from './engine.js';
import { fromFields, inspectingSelects, type Projection, quickSelect } from './projection.js';

const NOWHERE: Origin = { file: null, line: null, offset: null, length: null, data: '' };

export interface Sieve {
  readonly engine: Engine;
  /** The types that the chunk's fields are declared to have. */
  readonly columns: readonly Column[];
  /** The target's columns, once the rows are in their final form. */
  readonly projection: Projection | undefined;
  readonly write: (select: string) => Promise<readonly EncodedFile[]>;
  /** Answers whether more rejects are wanted. */
  readonly reject: (rejects: readonly Reject[]) => Promise<boolean>;
}

/** Writes a chunk's good rows and sets its bad ones aside. A clean chunk takes one pass; only a failure finds positions. */
export async function sift(chunk: Chunk, sieve: Sieve): Promise<readonly EncodedFile[]> {
  const projections = [fromFields(chunk, sieve.columns), ...(sieve.projection ? [sieve.projection] : [])];
  if (chunk.quick) {
    try {
      const files = await sieve.write(quickSelect(chunk, chunk.quick.select, projections));
      const rows = sum(files, (file) => file.rows);
      if (rows === (chunk.quick.rows ?? rows)) return files;
      await Promise.all(files.map((file) => rm(file.path)));
    } catch (error) {
      if (!(error instanceof QueryError)) throw error;
    }
  }
  const inspection = await chunk.inspect();
  const { bad, good, faults } = inspectingSelects(chunk, inspection.select, projections, !inspection.locatesData);
  let pending: Reject[] = [];
  for (const reject of inspection.rejects) {
    if (pending.push(reject) < 2048) continue;
    if (!(await sieve.reject(pending))) return [];
    pending = [];
  }
  if (!(await sieve.reject(pending))) return [];
  let badRows = 0;
  for await (const rows of sieve.engine.stream(bad)) {
    badRows += rows.length;
    const rejects = rows.map(([row, index, value, data]): Reject => {
      const fault = faults[Number(index)];
      return {
        ...NOWHERE,
        data: String(data),
        ...inspection.locate?.(Number(row)),
        column: fault?.column ?? null,
        reason: fault?.reason(String(value)) ?? '',
      };
    });
    if (!(await sieve.reject(rejects))) return [];
  }
  const files = await sieve.write(good);
  const accounted = badRows + sum(files, (file) => file.rows);
  if (accounted !== (inspection.rows ?? accounted)) {
    throw new PermanentError(
      `${inspection.rows} rows were read, but ${accounted} were written or rejected. This is a fault in Loadline; please report it.`,
    );
  }
  return files;
}
