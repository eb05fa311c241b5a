/**
 * A job's name keys its receipts, and a DataX file has none. The file's own name will not do: many are called
 * job.json, and schedulers make a new one for each run. So the name comes from what the job reads and writes.
 */
import { digest } from '../../../activities/digest.js';
import { jobNameFrom } from '../translation.js';
import { type Json, parseJson, plain } from './json.js';
import { withoutVariables } from './variables.js';

/** Changing one of these must not make a job forget what it has loaded. */
const INCIDENTAL = new Set([
  ...['username', 'password', 'accessId', 'accessKey', 'timeout', 'fetchSize', 'splitPk', 'description', 'tableDesc'],
  ...['batchSize', 'batchByteSize', 'maxBatchRows', 'maxBatchSize', 'flushInterval', 'labelPrefix', 'loadUrl'],
]);

/** Down a path of keys, taking the first of each list. */
function dig(json: Json | undefined, ...keys: readonly string[]): Json | undefined {
  if (json?.kind === 'list') return dig(json.items[0], ...keys);
  const [key, ...rest] = keys;
  if (key === undefined) return json;
  return json?.kind === 'map' ? dig(json.entries.get(key), ...rest) : undefined;
}

const withoutUrlOptions = (value: unknown): string => JSON.stringify(value).replace(/(jdbc:[^"?]*)\?[^"]*/g, '$1');

function asWritten(text: string, filled: Json): Json {
  try {
    return parseJson(text, '');
  } catch {
    // Some files are JSON only once their variables are filled in.
    return filled;
  }
}

export interface Identity {
  /** The same from night to night, whatever the variables say about where to read and write. */
  readonly name: string;
  /** Tells apart the loads of one job that differ in their variables, without showing any. */
  readonly variant: string;
}

export function identify(text: string, filled: Json): Identity {
  const written = dig(asWritten(text, filled), 'job', 'content');
  const content = dig(filled, 'job', 'content');
  // Variables here make other rows of the same files, which an earlier receipt does not cover.
  const { reader, writer, transformer } = plain(content, INCIDENTAL) as Record<
    string,
    { parameter?: { column?: unknown } }
  >;
  const shaping = [reader?.parameter?.column, transformer, writer?.parameter?.column];
  const target = dig(written, 'writer', 'parameter');
  const [label = ''] = [['connection', 'table'], ['table'], ['fileName'], ['object']]
    .map((keys) => plain(dig(target, ...keys)))
    .filter((found) => typeof found === 'string');
  const readable = jobNameFrom(`datax-${withoutVariables(label)}`).replace(/[_.-]+$/, '');
  return {
    name: `${readable}-${digest([withoutUrlOptions(plain(written, INCIDENTAL)), shaping]).slice(0, 10)}`,
    variant: digest(withoutUrlOptions(plain(content, INCIDENTAL))),
  };
}
