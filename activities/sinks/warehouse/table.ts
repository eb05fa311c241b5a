import type { HiddenArea } from '../../stores/store.js';
import type { TableDefinition } from './definition.js';
import type { HiveTraits } from './limits.js';
import type { Partition } from './partition.js';

/** One delivery's way into a partition. */
export interface Passage {
  readonly id: string;
  readonly hidden: HiddenArea;
  readonly partition: Partition;
  readonly definition: TableDefinition;
  readonly rows: number;
}

/** What differs between a table that is only a folder and one that Hive's catalog knows. `Route` is JSON. */
export interface Table<Route extends { readonly folder: string } = { readonly folder: string }> {
  readonly lock: string;
  /** For people: where a partition is. */
  describe(partition: Partition): string;
  read(): Promise<TableDefinition | undefined>;
  /** Follows `read`, and only reads. Throws a `PermanentError` if the partition cannot be loaded. */
  check?(partition: Partition): Promise<HiveTraits>;
  /** Creates the table, or changes it from `existing`. */
  define(definition: TableDefinition, existing: TableDefinition | undefined): Promise<void>;
  /** Follows `read`. The route's `folder` is where the delivery's files are to be published. */
  route(passage: Passage): Promise<Route>;
  /** Shows the rows to readers, unless that is done. `publishFiles` puts the files in the route's folder. */
  commit(passage: Passage, route: Route, publishFiles: () => Promise<void>): Promise<void>;
  clear(passage: Passage, route: Route): Promise<void>;
  /** As `Sink.abort`. */
  abort?(passage: Passage, route: Route): Promise<boolean>;
  /** Removes whatever the delivery made outside its hidden area and did not publish. A late attempt ends with this too. */
  sweep?(delivery: Pick<Passage, 'id' | 'hidden' | 'partition'>): Promise<void>;
}
