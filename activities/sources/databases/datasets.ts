/** Who a table or a query is, for memory. */
import { digest } from '../../digest.js';
import type { Dataset } from '../../ledger/records.js';
import type { DatabaseOptions, FoundRelation, Shard } from './relations.js';

/** A filter that reads a variable chooses other rows when `session` gives that another value. */
const READS_VARIABLE = /(?<![\w@])@\w|current_setting/i;

/** The first id is the address as the job spells it. The others are what the server says, and outlast any spelling. */
export function datasetOf(relation: FoundRelation, shard: Shard, options: DatabaseOptions): Dataset {
  const { table, query, serverIds, fullName } = relation;
  const { where, incremental, session } = options;
  const address = `${shard.host.toLowerCase().replace(/^localhost$/, '127.0.0.1')}:${shard.port}/${shard.database}`;
  const variables = READS_VARIABLE.test(query ?? where ?? '') ? session : [];
  return {
    name: `${shard.host}:${shard.port}/${shard.database} ${table}`,
    ids: [
      `${address} ${query === undefined ? table : digest(query)}`,
      ...serverIds.map((id) => digest([id, fullName])),
    ],
    filter: digest([where, incremental?.column.toLowerCase(), ...variables]),
  };
}
