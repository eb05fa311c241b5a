/** LOADLINE_MODEL_COMMAND says how many sequences to play. */
import { afterAll, beforeAll, expect, test } from 'vitest';
import { freshId } from '../../activities/digest.js';
import { startDoris } from '../doubles/doris/index.js';
import { useDatabases } from '../support/databases.js';
import { useService } from '../support/service.js';
import { campaign } from './campaign.js';
import { commandDriver } from './command/driver.js';
import { Home } from './command/home.js';
import { createShards } from './command/sources.js';
import { play } from './play.js';
import { sequences } from './sequences.js';

const COUNT = Number(process.env.LOADLINE_MODEL_COMMAND ?? 4);

const servers = useDatabases();
const doris = useService(() => startDoris());
const homes: [Home, Home] = [new Home(), new Home()];

beforeAll(() => createShards(servers));
afterAll(() => Promise.all(homes.map((home) => home.close())));

test(`${COUNT} sequences end right through the real command`, { timeout: COUNT * 180_000 }, async () => {
  const failures = await campaign('Through the command', sequences(3, 4), COUNT, async (sequence, tally) =>
    play(sequence, await commandDriver(sequence.setting, { servers, doris: doris(), homes }), `j${freshId()}`, tally),
  );
  expect(failures.length, failures[0]).toBe(0);
});
