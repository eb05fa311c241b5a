/** Plays a sequence as a person would, following what each stop prints, and holds the target against the model. */
import type { Driver, Edition, Outcome, Row } from './driver.js';
import { type Command, type Model, modelOf, type Reading } from './model.js';
import { type Action, DAYS, DISTURBANCES, type Sequence, type Setting, TENANTS, TODAY } from './sequences.js';

/** One command can meet several disagreements in turn, such as a lost state store, a new name and an emptied target. */
const MAX_REMEDIES = 8;
const OLDER = /for a later time/;

/** What a command asks for. A run keeps this, whatever is edited later. */
interface Request {
  days: number[];
  tenant: number;
  edition: Edition;
}

interface KnownRun extends Request {
  id: string;
  home: number;
  status: Outcome['status'];
  readings: Reading[];
}

/** How often each thing happened, to show that the sequences reach what they are meant to. */
export type Tally = Record<string, number>;

/** Of the remedies that a stop offers, the one whose "If …" is true. This person wants every row there, once. */
function trueRemedy(output: string) {
  const offered = [...output.matchAll(/If ([^\n:]*): loadline state ([^\n]*)/g)].map(([, , words = '']) =>
    words.trim(),
  );
  const isMeant = /filter or cursor column|lacks the mark/.test(output);
  const preferred = ['move', 'adopt', ...(isMeant ? ['accept'] : ['forget', 'accept'])];
  return preferred.flatMap((verb) => offered.filter((words) => words.startsWith(verb)))[0]?.split(' ');
}

class Person {
  readonly log: string[] = [];
  readonly #model: Model;
  readonly #runs: KnownRun[] = [];
  readonly #backups: (() => Promise<void>)[][] = [[], []];
  readonly #daysRun = new Set<number>();
  #edition: Edition;
  #source: Row[] = [];
  #inFlight: Row[] = [];
  #tenant = 1;
  #home = 0;
  #serial = 0;
  #id = 0;
  #moment = 0;
  #isDisturbed = false;

  constructor(
    private readonly setting: Setting,
    private readonly driver: Driver,
    name: string,
    private readonly tally: Tally,
  ) {
    this.#model = modelOf(setting);
    const text = { host: '127.0.0.1', minute: 30, dateFormat: 'yyyyMMdd', filterSuffix: '' } as const;
    this.#edition = { name, shards: 1, hasMoreColumns: false, ...text };
  }

  async setUp() {
    await this.#edit({});
    for (const shard of this.setting.source === 'files' ? [0] : [0, 1])
      for (const day of this.setting.isDated ? DAYS : [TODAY])
        for (const tenant of TENANTS) await this.#insert({ tenant, day, shard }, false);
  }

  async act(action: Action) {
    const { driver } = this;
    const { name, host, minute, dateFormat, filterSuffix } = this.#edition;
    this.log.push(JSON.stringify(action));
    this.#moment++;
    this.#count(action.do);
    this.#isDisturbed ||= DISTURBANCES.includes(action.do);
    switch (action.do) {
      case 'run':
        return this.#run(action.day, action.insists);
      case 'kill':
        return this.#run(action.day, false, action.at);
      case 'trigger':
        return this.#see('run', { ...this.#request([TODAY]), tenant: 1 }, () => driver.trigger());
      case 'backfill': {
        const request = this.#request(DAYS.slice(action.from, action.to + 1));
        return this.#see('backfill', request, () => driver.backfill(action.from, action.to, request.tenant));
      }
      case 'retry': {
        const run = this.#runsHere().findLast(({ status }) => status !== 'done');
        return run && this.#takeUp(run, () => driver.retry(run.id));
      }
      case 'reset': {
        const ended = this.#runsHere().filter(({ status }) => status !== 'killed');
        const run = ended.at(-1 - action.back) ?? ended[0];
        return run && this.#takeUp(run, () => driver.reset(run.id, action.at));
      }
      case 'write':
        return this.#write(action);
      case 'move file':
      case 'compress file': {
        const files = this.#source.filter(({ tenant }) => tenant === this.#tenant);
        const row = files.at(-1 - action.which) ?? files[0];
        return row && driver.changeFile(row, action.do);
      }
      case 'change parameter':
        this.#tenant = 3 - this.#tenant;
        return;
      case 'change schedule':
        return this.#edit({ minute: minute === 30 ? 45 : 30 });
      case 'add column':
        return this.#edit({ hasMoreColumns: true });
      case 'add shard':
        return this.#edit({ shards: 2 });
      case 'respell server':
        return this.#edit({ host: host === '127.0.0.1' ? '127.1' : host === '127.1' ? 'localhost' : '127.0.0.1' });
      case 'respell partition':
        return this.#edit({ dateFormat: dateFormat === 'yyyyMMdd' ? 'yyyy-MM-dd' : 'yyyyMMdd' });
      case 'rewrite filter':
        return this.#edit({ filterSuffix: `${filterSuffix} AND 1 = 1` });
      case 'rename job':
        return this.#edit({ name: `${name}x` });
      case 'purge source':
      case 'truncate source':
        await this.#commit();
        this.#source = [];
        if (action.do === 'truncate source') this.#id = 0;
        return driver.clearSource(action.do === 'purge source' ? 'delete' : 'truncate');
      case 'truncate target':
        // A killed load may have published some of its rows, and the model cannot say which of them this removes.
        if (this.#runs.some(({ status }) => status === 'killed')) return;
        this.#model.emptyTarget(this.#moment);
        return driver.truncateTarget();
      case 'restore state': {
        const backups = this.#backups[this.#home] ?? [];
        return (backups.at(-1 - action.back) ?? backups[0])?.();
      }
      case 'delete state':
        return driver.deleteState();
      case 'switch home':
        this.#home = 1 - this.#home;
        return driver.useHome(this.#home);
    }
  }

  #count(what: string) {
    this.tally[what] = (this.tally[what] ?? 0) + 1;
  }

  #edit(changes: Partial<Edition>) {
    this.#edition = { ...this.#edition, ...changes };
    return this.driver.saveJob(this.#edition);
  }

  async #insert(values: Pick<Row, 'tenant' | 'day' | 'shard'>, inOpenTransaction: boolean) {
    const row = { ...values, serial: ++this.#serial, id: ++this.#id };
    this.#source.push(row);
    if (inOpenTransaction || this.#inFlight.length > 0) this.#inFlight.push(row);
    await this.driver.write(row, inOpenTransaction);
  }

  async #write({ day, shard, inOpenTransaction }: Extract<Action, { do: 'write' }>) {
    const { source, mode } = this.setting;
    // A day is appended from a query once, so its rows have to be there by then.
    if (source === 'query' && mode === 'append' && this.#daysRun.has(day)) return;
    const values = { tenant: this.#tenant, day, shard: shard % this.#edition.shards };
    await this.#insert(values, inOpenTransaction);
    // A later row that commits first is what takes a careless cursor past the open one.
    if (inOpenTransaction) await this.#insert(values, false);
  }

  #commit() {
    this.#inFlight = [];
    return this.driver.commit();
  }

  #request = (days: number[]): Request => ({ days, tenant: this.#tenant, edition: this.#edition });

  #runsHere = () => this.#runs.filter(({ home }) => home === this.#home);

  #read({ days, tenant, edition }: Request): Reading[] {
    const moment = ++this.#moment;
    return days.map((day) => {
      const selected = this.#source.filter(
        (row) => row.tenant === tenant && row.shard < edition.shards && (!this.setting.isDated || row.day === day),
      );
      const serials = (isInFlight: boolean) =>
        selected.filter((row) => this.#inFlight.includes(row) === isInFlight).map(({ serial }) => serial);
      this.#daysRun.add(day);
      return { moment, day, tenant, rows: serials(false), rowsInFlight: serials(true) };
    });
  }

  /** Types a command once, and checks the target. */
  async #type(kind: Command['kind'], request: Request, type: () => Promise<Outcome>) {
    this.#backups[this.#home]?.push(await this.driver.backUpState());
    const readings = this.#read(request);
    const { status, runs, output } = await type();
    await this.#commit();
    const target = await this.driver.target();
    const rows = target.map(({ serial, day }) => (day === undefined ? serial : `${serial}@${day}`));
    this.log.push(`  ${status} [${runs}], leaving [${rows}]${status === 'failed' ? `: ${output}` : ''}`);
    this.#count(status);

    const resumed = this.#runs.find(({ id }) => id === runs[0]);
    const command = { kind, status, readings, earlier: [...(resumed?.readings ?? [])] };
    const mayBeOlder = this.#model.mayBeOlder(command);
    this.#model.check(command, target);
    if (resumed) Object.assign(resumed, { status: runs.length > 1 ? 'done' : status });
    resumed?.readings.push(...readings);
    for (const id of kind === 'run' ? runs.filter((one) => one !== resumed?.id) : [])
      this.#runs.push({ ...request, id, home: this.#home, status, readings: [...command.earlier, ...readings] });
    return { status, output, mayBeOlder, wasResumed: resumed !== undefined && runs.length === 1 };
  }

  /** Types a command until it is through, doing what each stop says. Tells whether it was refused as older. */
  async #see(kind: Command['kind'], request: Request, type: () => Promise<Outcome>) {
    for (let remedies = 0; remedies <= MAX_REMEDIES; remedies++) {
      const { status, output, mayBeOlder, wasResumed } = await this.#type(kind, request, type);
      if (status !== 'failed') return false;
      const remedy = this.#remedyIn(output);
      // A run that died may have been failing already, or find its files moved. The command has to work the next time.
      if (wasResumed) continue;
      if (OLDER.test(output) && mayBeOlder && !remedy) return true;
      if (!remedy) throw new Error('It failed, and named no state command.');
      await this.#follow(remedy);
    }
    throw new Error(`It still stops after ${MAX_REMEDIES} remedies.`);
  }

  #remedyIn(output: string) {
    const remedy = trueRemedy(output);
    if (remedy && !this.#isDisturbed) throw new Error('It stopped, although every action was harmless.');
    return remedy;
  }

  async #follow(words: string[]) {
    const { status, output } = await this.driver.state(words);
    this.log.push(`  state ${words.join(' ')}: ${output}`);
    this.#count(`state ${words[0]}`);
    if (status !== 'done') throw new Error('The command that the stop named has failed.');
  }

  async #run(day: number | undefined, insists: boolean, killAt?: number) {
    const request = this.#request([day ?? TODAY]);
    const typed = { day, tenant: request.tenant };
    const isOlder = await this.#see('run', request, () => this.driver.run({ ...typed, killAt }));
    if (isOlder && insists) await this.#see('again', request, () => this.driver.run({ ...typed, again: true }));
  }

  /** The run has the job as it was, so what a stop says is left for the job as it is now to meet. */
  async #takeUp(run: KnownRun, type: () => Promise<Outcome>) {
    const { status, output } = await this.#type('run', run, type);
    if (status === 'failed') this.#remedyIn(output);
  }
}

/** Throws at the first thing that is wrong, with all that led to it. `name` is the job's. */
export async function play({ setting, actions }: Sequence, driver: Driver, name: string, tally: Tally = {}) {
  const person = new Person(setting, driver, name, tally);
  try {
    await person.setUp();
    for (const action of actions) await person.act(action);
  } catch (cause) {
    throw new Error([JSON.stringify(setting), ...person.log, String(cause)].join('\n'), { cause });
  } finally {
    await driver.close();
  }
}
