/** The things that people do to a job, its source, its target and its state store. */
import fc from 'fast-check';

/** The job's last three slots, oldest first. The last is the latest that is due. */
export const DAYS = [0, 1, 2] as const;
export const TODAY = 2;
export const TENANTS = [1, 2] as const;

export interface Setting {
  source: 'files' | 'query' | 'cursor';
  /** Where a query or a cursor reads. */
  database: 'mysql' | 'postgres';
  target: 'warehouse' | 'mysql' | 'postgres' | 'palo';
  mode: 'append' | 'overwrite';
  /** A run reads only its own day's rows. */
  isDated: boolean;
  /** A run writes to its own day's partition. */
  isPartitioned: boolean;
  isScheduled: boolean;
}

export type Action =
  /** Without a day it is typed with no `--date`. `insists` adds `--again` if it is refused as older. */
  | { do: 'run'; day: number | undefined; insists: boolean }
  /** `at` is how far into the run's writes it dies, from 0 to 1. */
  | { do: 'kill'; day: number | undefined; at: number }
  | { do: 'trigger' }
  | { do: 'backfill'; from: number; to: number }
  | { do: 'retry' }
  /** Temporal's Reset of the run that ended `back` runs ago. */
  | { do: 'reset'; back: number; at: number }
  | { do: 'write'; day: number; shard: number; inOpenTransaction: boolean }
  | { do: 'move file' | 'compress file'; which: number }
  | { do: 'restore state'; back: number }
  | { do: Plain };

type Plain =
  | 'change parameter'
  | 'change schedule'
  | 'add column'
  | 'add shard'
  | 'respell server'
  | 'respell partition'
  | 'purge source'
  | 'rewrite filter'
  | 'rename job'
  | 'truncate source'
  | 'truncate target'
  | 'delete state'
  | 'switch home';

export interface Sequence {
  setting: Setting;
  actions: Action[];
}

/** After any other action, no load may stop. */
export const DISTURBANCES: Action['do'][] = [
  'rewrite filter',
  'rename job',
  'truncate source',
  'truncate target',
  'restore state',
  'delete state',
  'switch home',
];

const ONLY_A_MARK_SHOWS: Action['do'][] = ['restore state', 'delete state', 'switch home'];

function appliesTo({ source, target, isDated, isPartitioned, isScheduled }: Setting, action: Action['do']) {
  const conditions: Partial<Record<Action['do'], boolean>> = {
    trigger: isScheduled,
    'change schedule': isScheduled,
    backfill: isDated || isPartitioned,
    'move file': source === 'files',
    'compress file': source === 'files',
    'add column': source !== 'files',
    'add shard': source !== 'files',
    'rewrite filter': source === 'cursor',
    'truncate source': source === 'cursor',
    // In the warehouse a partition's value is text, so another spelling is another partition.
    'respell partition': isPartitioned && target !== 'warehouse',
  };
  return (conditions[action] ?? true) && !(target === 'palo' && ONLY_A_MARK_SHOWS.includes(action));
}

const settings = fc
  .record({
    source: fc.constantFrom('files', 'query', 'cursor'),
    database: fc.constantFrom('postgres', 'mysql'),
    target: fc.constantFrom('warehouse', 'mysql', 'postgres', 'palo'),
    mode: fc.constantFrom('append', 'append', 'overwrite'),
    isDated: fc.boolean(),
    isPartitioned: fc.boolean(),
    isScheduled: fc.boolean(),
  })
  .map((drawn): Setting => {
    const { source, isPartitioned } = drawn;
    const mode = source === 'cursor' ? 'append' : drawn.mode;
    // These would be asking for the same rows every day.
    const needsDate = mode === 'append' && (source === 'query' || isPartitioned);
    const isDated = source !== 'cursor' && (drawn.isDated || needsDate);
    return { ...drawn, mode, isDated, isScheduled: drawn.isScheduled || isDated || isPartitioned };
  });

type Choice = [weight: number, kind: Action['do'], fields?: Record<string, fc.Arbitrary<unknown>>];

function actionsFor(setting: Setting, isHarmless: boolean) {
  const anyDay = fc.constantFrom(TODAY, ...DAYS);
  const day = setting.isScheduled ? fc.option(anyDay, { nil: undefined, freq: 3 }) : fc.constant(undefined);
  const at = fc.nat(99).map((percent) => percent / 100);
  const inOpenTransaction = setting.source === 'cursor' ? fc.boolean() : fc.constant(false);
  const oneOf = (choices: Choice[]) =>
    fc.oneof(
      ...choices
        .filter(([, kind]) => appliesTo(setting, kind) && !(isHarmless && DISTURBANCES.includes(kind)))
        .map(([weight, kind, fields]) => ({
          weight,
          arbitrary: fc.record({ do: fc.constant(kind), ...fields }, { noNullPrototype: true }) as fc.Arbitrary<Action>,
        })),
    );
  const starts: Choice[] = [
    [7, 'run', { day, insists: fc.boolean() }],
    [4, 'kill', { day, at }],
    [1, 'trigger'],
    [2, 'backfill', { from: fc.constantFrom(0, 1), to: fc.constantFrom(1, 2) }],
  ];
  return {
    start: oneOf(starts),
    command: oneOf([...starts, [3, 'retry'], [3, 'reset', { back: fc.nat(2), at }]]),
    change: oneOf([
      [10, 'write', { day: anyDay, shard: fc.nat(1), inOpenTransaction }],
      [3, 'change parameter'],
      [1, 'change schedule'],
      [1, 'add column'],
      [2, 'add shard'],
      [2, 'respell server'],
      [2, 'respell partition'],
      [2, 'move file', { which: fc.nat(3) }],
      [2, 'compress file', { which: fc.nat(3) }],
      [1, 'purge source'],
      [1, 'rewrite filter'],
      [2, 'rename job'],
      [2, 'truncate source'],
      [3, 'truncate target'],
      [2, 'restore state', { back: fc.nat(2) }],
      [2, 'delete state'],
      [2, 'switch home'],
    ]),
  };
}

/** Each round is a command and then up to three changes. A plain run ends the sequence. A third of them are harmless. */
export function sequences(minRounds: number, maxRounds: number): fc.Arbitrary<Sequence> {
  const drawn = fc.tuple(settings, fc.constantFrom(false, false, true)).chain(([setting, isHarmless]) => {
    const { start, command, change } = actionsFor(setting, isHarmless);
    const changes = fc.array(change, { maxLength: 3 });
    const more = fc.array(fc.tuple(command, changes), { minLength: minRounds - 1, maxLength: maxRounds - 1 });
    const last: Action = { do: 'run', day: undefined, insists: false };
    return fc.tuple(start, changes, more).map((rounds) => ({ setting, actions: [...rounds.flat(3), last] }));
  });
  return fc.noBias(drawn);
}
