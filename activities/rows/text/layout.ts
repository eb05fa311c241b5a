import type { Dialect } from './scanner.js';

/** How text becomes rows. Inputs with equal layouts can share a chunk. */
export interface TextLayout {
  readonly dialect: Dialect;
  /** A record with any other number of fields is a reject. */
  readonly fieldCount: number;
  /** For each of the source's columns, SQL over the record's fields, which are named `f0`, `f1` and so on. */
  readonly values: readonly string[];
  /** SQL over the same fields that gives the reason why a record is bad, or NULL. */
  readonly problem?: string | undefined;
}

/** Bytes that start at the start of a record. */
export interface TextInput {
  /** Names the input in rejects. */
  readonly name: string;
  readonly bytes: AsyncIterable<Buffer>;
  /** Where the bytes stand in the input. */
  readonly offset: number;
  readonly line: number;
  readonly layout: TextLayout;
}

export const textField = (index: number): string => `f${index}`;

/** Records whose fields are the columns, in order. */
export function positionalLayout(dialect: Dialect, columnCount: number): TextLayout {
  return {
    dialect,
    fieldCount: columnCount,
    values: Array.from({ length: columnCount }, (_, index) => textField(index)),
  };
}
