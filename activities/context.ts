import type { Run } from '../workflows/definition/contract.js';

/** What one attempt of an activity lends to a connector. */
export interface Context {
  readonly job: string;
  readonly step: string;
  readonly run: Run;
  /** An IANA name; UTC when the job names none. */
  readonly timezone: string;
  /** True when neither the job nor the settings name a zone. Whatever would depend on it must then stop and ask. */
  readonly lacksTimezone?: boolean;
  /** Where the job's relative paths start. */
  readonly directory: string;
  /** This worker's `LOADLINE_HOME`. */
  readonly home: string;
  /** Aborts on cancellation, timeout and shutdown. Pass it to all I/O. */
  readonly signal: AbortSignal;
  /** A new path in a local folder that is removed when the attempt ends. */
  scratch(name: string): Promise<string>;
  /**
   * Throws unless Temporal still counts this attempt as the live one. A timed-out attempt keeps running, so call this
   * between looking at the target and acting on what was seen, wherever the target itself cannot refuse a late write.
   */
  fence(): Promise<void>;
  /** Adds to the row count that progress displays show. */
  advance(rows: number): void;
  /** Runs when the attempt ends, latest first. Connectors close their connections here. */
  defer(cleanUp: () => unknown): void;
}
