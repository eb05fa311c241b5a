/** Sequences that are too rare to be left to chance. */
import { type Action, type Sequence, type Setting, TODAY } from './sequences.js';

const UNDATED = { database: 'mysql', target: 'mysql', mode: 'append', isDated: false, isPartitioned: false } as const;
const files: Setting = { ...UNDATED, source: 'files', isScheduled: true };
const cursor: Setting = { ...files, source: 'cursor' };
const query: Setting = { ...files, source: 'query', isDated: true };
const partitioned: Setting = { ...query, isPartitioned: true };

const run = (day = TODAY, insists = false): Action => ({ do: 'run', day, insists });
const backfill: Action = { do: 'backfill', from: 1, to: 2 };
const write: Action = { do: 'write', day: TODAY, shard: 0, inOpenTransaction: false };

type Step = Action | Extract<Action['do'], `${string} ${string}`>;

const playing = (settings: Setting[], steps: Step[]): Sequence[] =>
  settings.map((setting) => ({
    setting,
    actions: steps.map((step) => (typeof step === 'string' ? ({ do: step } as Action) : step)),
  }));

/** With a run for `day` that dies at each of several points around its commit. */
const dying = (day: number, build: (kill: Action) => Sequence[]) =>
  [0.3, 0.4, 0.5].flatMap((at) => build({ do: 'kill', day, at }));

export const CASES: Record<string, Sequence[]> = {
  'a job that is renamed after its first load died does not repeat that load': dying(TODAY, (kill) =>
    playing([files, query, cursor], [kill, 'rename job', run()]),
  ),
  'nor does it if the state store is lost as well': dying(TODAY, (kill) =>
    playing([files, query, cursor], [kill, 'rename job', 'delete state', run()]),
  ),
  'nor if it was for another value of per that the load died': dying(TODAY, (kill) =>
    playing(
      [cursor],
      [
        run(),
        'change parameter',
        run(),
        write,
        kill,
        'rename job',
        'delete state',
        'change parameter',
        run(),
        'change parameter',
        run(),
      ],
    ),
  ),
  'a job that is renamed as its filter is edited does not restart its cursor': playing(
    [cursor],
    [run(), 'rewrite filter', 'rename job', run()],
  ),
  'a move outlasts the state store': playing(
    [cursor],
    [
      run(),
      'change parameter',
      run(),
      'rename job',
      'truncate target',
      run(),
      'change parameter',
      'delete state',
      run(),
    ],
  ),
  'the command that a stop names works although a load of another partition has died': dying(0, (kill) =>
    playing([partitioned], [run(), 'delete state', kill, run()]),
  ),
  'the command that a stop names works although another day has been loaded since': playing(
    [query, partitioned],
    [run(1), 'truncate target', backfill],
  ),
  "a stop can be answered by the job's name although another day has been loaded since": playing(
    [query],
    ['change parameter', run(1), 'truncate target', run(0), backfill],
  ),
  'a backfill does not pass over an emptied day whose last run had nothing to add': playing(
    [query, partitioned],
    [run(), run(), 'truncate target', backfill],
  ),
  'a backfill does not pass over a day that was forgotten': playing(
    [query],
    [run(), run(), run(0), 'truncate target', run(0), backfill],
  ),
  'that a load found its place emptied is not lost with its receipt': dying(1, (kill) =>
    playing([query], [run(), 'truncate target', kill, 'delete state', run(1), run()]),
  ),
  'an overwrite is not refused for newer rows that have since been replaced': playing(
    [{ ...query, mode: 'overwrite' }],
    [run(), 'rename job', run(0, true), run(1)],
  ),
  'a source that has started over is read anew for one value of per at a time': playing(
    [cursor],
    [
      run(),
      'change parameter',
      run(),
      'truncate source',
      write,
      run(),
      'change parameter',
      write,
      run(),
      'change parameter',
      run(),
    ],
  ),
};
