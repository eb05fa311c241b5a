import { formatCount, formatDuration } from '../../workflows/definition/units.js';
import type { RunStatus, StepStatus } from '../runs/status.js';
import { printable, say } from './output.js';
import { backfillLine } from './report.js';

const BAR_WIDTH = 20;
const LOG_INTERVAL_MS = 10_000;

/** Shows a run as it goes: bars redrawn in place on a terminal, and plain lines in a log. */
export class ProgressDisplay {
  readonly isTerminal: boolean = Boolean(process.stderr.isTTY);
  readonly #phases = new Map<string, { phase: string; since: number }>();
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
      // With wrapping off, a long line takes one row, and the rows can be counted back.
      process.stderr.write(`\x1b[?7l${shown.map((line) => `${line}\n`).join('')}\x1b[?7h`);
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

  clear(): void {
    if (this.#drawn > 0) process.stderr.write(`\x1b[${this.#drawn}A\x1b[J`);
    this.#drawn = 0;
  }

  #line(name: string, { progress, retries = [] }: StepStatus): string {
    const { phase = 'starting', rows = 0, done = 0, total = 0, waitingFor } = progress ?? {};
    if (waitingFor) return `${name}: waiting for ${waitingFor}`;
    if (this.#phases.get(name)?.phase !== phase) this.#phases.set(name, { phase, since: Date.now() });
    const elapsed = Date.now() - (this.#phases.get(name)?.since ?? 0);
    const filled = total > 0 ? Math.floor((BAR_WIDTH * done) / total) : 0;
    const [retry] = retries;
    return [
      `${name}: ${phase}`,
      total > 0 && (this.isTerminal ? '█'.repeat(filled).padEnd(BAR_WIDTH, '░') : `${done}/${total}`),
      rows > 0 && `${formatCount(rows)} rows`,
      rows > 0 && elapsed > 0 && `${formatCount(Math.round((rows * 1000) / elapsed))}/s`,
      done > 0 && done < total && elapsed > 0 && `${formatDuration((elapsed * (total - done)) / done)} left`,
      retry && `retrying ${retry.activity} (attempt ${retry.attempt}): ${retry.cause}`,
    ]
      .filter(Boolean)
      .join('  ');
  }
}
