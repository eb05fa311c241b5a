/**
 * Plays many sequences, and goes on after one fails. The environment chooses them:
 *
 * LOADLINE_MODEL_SEED      the seed (1)
 * LOADLINE_MODEL_SHARD     such as 2/3, for every third sequence from the second on; 57/200 plays one of 200
 */
import fc from 'fast-check';
import type { Tally } from './play.js';
import type { Sequence } from './sequences.js';

const SEED = Number(process.env.LOADLINE_MODEL_SEED ?? 1);

/** Gives the number and the story of each sequence that failed, the shortest first. */
export async function campaign(
  title: string,
  drawn: fc.Arbitrary<Sequence>,
  count: number,
  playOne: (sequence: Sequence, tally: Tally) => Promise<void>,
) {
  const [shard = 1, shards = 1] = (process.env.LOADLINE_MODEL_SHARD ?? '1/1').split('/').map(Number);
  const numbered = [...fc.sample(drawn, { seed: SEED, numRuns: count }).entries()];
  const own = numbered.filter(([index]) => index % shards === shard - 1);
  const [failures, tally, start]: [string[], Tally, number] = [[], {}, performance.now()];
  const say = (news: string) => process.stderr.write(`${title}, seed ${SEED}: ${news}\n`);
  for (const [played, [index, sequence]] of own.entries()) {
    await playOne(sequence, tally).catch((error: Error) => {
      failures.push(`Sequence ${index + 1}/${count}: ${error.message}`);
      say(`${failures.at(-1)}\n`);
    });
    if ((played + 1) % Math.ceil(Math.max(own.length, 200) / 20) > 0 && played + 1 < own.length) continue;
    const seconds = Math.round((performance.now() - start) / 1000);
    say(`${played + 1} of ${own.length} played in ${seconds} s, ${failures.length} failed`);
  }
  say(JSON.stringify(tally));
  return failures.sort((a, b) => a.length - b.length);
}
