/** A source's connections. */
import type { Context } from '../../context.js';
import type { Lifetime } from '../../databases/stalls.js';
import type { Reader } from './reader.js';
import { accountOf, type DatabaseOptions, type Shard } from './relations.js';

interface OpenReader {
  readonly shard: number;
  readonly reader: Promise<Reader>;
  close(): Promise<unknown>;
}

async function openReader(options: DatabaseOptions, shard: Shard, lifetime: Lifetime): Promise<Reader> {
  return options.type === 'mysql'
    ? (await import('./mysql.js')).openMysqlReader(shard, options, lifetime)
    : (await import('./postgres.js')).openPostgresReader(shard, options, lifetime);
}

/**
 * Gives a shard's reader, opening it if need be. An account may be capped at one connection, so asking for a shard
 * closes the reader of any other that has the same account.
 */
export function shardReaders(
  options: DatabaseOptions,
  shards: readonly Shard[],
  context: Context,
): (shard: number) => Promise<Reader> {
  const byAccount = new Map<string, OpenReader>();
  function open(shard: number): OpenReader {
    const cleanUps: (() => unknown)[] = [];
    const close = (): Promise<unknown> => Promise.all(cleanUps.splice(0).map((cleanUp) => cleanUp()));
    context.defer(close);
    const lifetime: Lifetime = { ...context, defer: (cleanUp) => cleanUps.push(cleanUp) };
    return { shard, close, reader: openReader(options, shards[shard] as Shard, lifetime) };
  }
  return async (shard) => {
    const account = accountOf(shards[shard] as Shard);
    const current = byAccount.get(account);
    if (current?.shard === shard) return current.reader;
    await current?.close();
    const opened = open(shard);
    byAccount.set(account, opened);
    return opened.reader;
  };
}
