import { formatCount, formatDuration } from '../../workflows/definition/units.js';
import type { RunStatus, StepStatus } from '../runs/status.js';
import { printable, say } from './output.js';
import { backfillLine } from './report.js';

const BAR_WIDTH = 20;
const LOG_INTERVAL_MS = 10_000;

/** Shows a run as it goes: bars redrawn in place on a terminal, and plain lines in a log. */
export class ProgressDisplay {
  readonly isTerminal: boolean = Boolean(process.stderr.isTTY);
  readonly #phases = new Map<string, { phase: string; since: number; rows: number; done: number }>();
  #drawn: number = 0;
  #logged = { at: Date.now(), state: '' };

  show(run: RunStatus): void {
    const running = Object.entries(run.steps).filter(([, step]) => step.status === 'running');
    const isStalled = run.waitingFor && !running.some(([, step]) => step.progress?.waitingFor === run.waitingFor);
    const lines = (
      isStalled ? [`Waiting for ${run.waitingFor}`] : running.map(([name, step]) => this.#line(name, step))
    ).map(printable);
    if (run.backfill) lines.push(backfillLine(run.backfill));
    if (this.isTerminal) {
      this.clear();
      const shown = lines.slice(0, (process.stderr.rows || 24) - 1);
      // With wrapping off, a long line takes one row, and the rows can be counted back. Its last
      // character lands in the last column, so that one is a space.
      process.stderr.write(`\x1b[?7l${shown.map((line) => `${line} \n`).join('')}\x1b[?7h`);
      this.#drawn = shown.length;
      return;
    }
    const state = JSON.stringify([
      run.waitingFor,
      running.map(([name, { progress, retries }]) => [name, progress?.phase, retries]),
    ]);
    if (state === this.#logged.state && Date.now() - this.#logged.at < LOG_INTERVAL_MS) return;
    this.#logged = { at: Date.now(), state };
    for (const line of lines) say(line);
  }

  /** The terminal may have echoed `^C`, so the cursor is first taken back to its line's start. */
  clear(): void {
    if (this.#drawn > 0) process.stderr.write(`\r\x1b[${this.#drawn}A\x1b[J`);
    this.#drawn = 0;
  }

  #line(name: string, { progress, retries = [] }: StepStatus): string {
    const { phase = 'starting', rows = 0, done = 0, total = 0, waitingFor } = progress ?? {};
    if (waitingFor) return `${name}: waiting for ${waitingFor}`;
    // A resumed run is first seen part of the way through, so rates count from there. A stream begins its phases anew.
    const known = this.#phases.get(name);
    const first = known?.phase === phase && known.done <= done ? known : { phase, since: Date.now(), rows, done };
    this.#phases.set(name, first);
    const elapsed = Date.now() - first.since;
    const filled = total > 0 ? Math.floor((BAR_WIDTH * done) / total) : 0;
    const [retry] = retries;
    return [
      `${name}: ${phase}`,
      total > 0 && (this.isTerminal ? '█'.repeat(filled).padEnd(BAR_WIDTH, '░') : `${done}/${total}`),
      rows > 0 && `${formatCount(rows)} rows`,
      rows > first.rows && elapsed > 0 && `${formatCount(Math.round(((rows - first.rows) * 1000) / elapsed))}/s`,
      done > first.done && done < total && `${formatDuration((elapsed * (total - done)) / (done - first.done))} left`,
      retry && `retrying ${retry.activity} (attempt ${retry.attempt}): ${retry.cause}`,
    ]
      .filter(Boolean)
      .join('  ');
  }
}
