/** A real target, or a double of one, as the contract suite and the fault suite see it. */
export interface TestTarget {
  /** A job's `to`, without `mode`, for a new empty table or folder with the columns `id bigint` and `name varchar(50)`. */
  to: Record<string, unknown>;
  /** What a reader sees now, in any order. */
  rows(): Promise<{ id: number; name: string | null }[]>;
  /** Hidden areas, staging tables, open uploads: anything that a finished load should not have left. */
  leftovers(): Promise<string[]>;
}

export interface TargetOptions {
  /** The job's folder; the home is `home` in it. */
  folder: string;
  /** Gives the port that the job should use to reach a server's port, so that a proxy can stand between them. */
  route?: (port: number) => Promise<number>;
}

export type MakeTarget = (options: TargetOptions) => Promise<TestTarget>;
