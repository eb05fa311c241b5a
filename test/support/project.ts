import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll } from 'vitest';
import { stringify } from 'yaml';
import { scratchFolder } from '../services/process.js';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
export const CLI = join(ROOT, 'dist/client/bin.cjs');

type Variables = Record<string, string | undefined>;

/** A user's folder of jobs, with a `LOADLINE_HOME` and so a Temporal server of its own. */
export class Project {
  folder = '';
  home = '';
  env: Variables = {};
  command = CLI;

  async open() {
    this.folder = await scratchFolder('project');
    this.home = join(this.folder, 'home');
    const inherited = Object.entries(process.env).filter(([name]) => !/^(TEMPORAL_|LOADLINE_KEY)/.test(name));
    this.env = {
      ...Object.fromEntries(inherited),
      LOADLINE_HOME: this.home,
      LOADLINE_PORT: '0',
      LOADLINE_UI_PORT: '0',
    };
    return this;
  }

  async close() {
    await this.cli(['server', 'stop'], { TEMPORAL_ADDRESS: undefined });
    await rm(this.folder, { recursive: true, force: true, maxRetries: 5 });
  }

  /** Writes a file and gives its path. An object is written as YAML. */
  async write(name: string, content: string | Buffer | object) {
    const path = join(this.folder, name);
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, typeof content === 'string' || Buffer.isBuffer(content) ? content : stringify(content));
    return path;
  }

  /** Starts the built command as a process of its own. */
  spawn(args: string[], env: Variables = {}) {
    const child = spawn(process.execPath, [this.command, ...args], { cwd: this.folder, env: { ...this.env, ...env } });
    const output = { stdout: '', stderr: '' };
    for (const name of ['stdout', 'stderr'] as const) {
      child[name].setEncoding('utf8').on('data', (text) => {
        output[name] += text;
      });
    }
    return {
      child,
      output,
      exited: once(child, 'close').then(([status]) => ({ status: status as number | null, ...output })),
    };
  }

  cli(args: string[], env?: Variables) {
    return this.spawn(args, env).exited;
  }

  /** Adds `--json`, and gives what was printed. */
  async json(args: string[], env?: Variables) {
    const { stdout, stderr } = await this.cli([...args, '--json'], env);
    if (stdout === '') throw new Error(`loadline ${args.join(' ')} printed nothing: ${stderr}`);
    return JSON.parse(stdout);
  }

  /** Writes a job, runs it, and gives the run's report. */
  async run(job: { name: string; [option: string]: unknown }, args: string[] = [], env?: Variables) {
    return this.json(['run', await this.write(`${job.name}.yaml`, job), ...args], env);
  }

  query(sql: string) {
    return this.json(['query', sql]);
  }
}

/** One project for the tests of a file or a `describe`. */
export function useProject() {
  const project = new Project();
  beforeAll(() => project.open().then(() => {}));
  afterAll(() => project.close());
  return project;
}
