/** A source, a target and a state store for each home, all in memory, and the process that is using them. */
import { vi } from 'vitest';
import { parentOf, type Store } from '../../../activities/stores/store.js';
import type { Landed, Row } from '../driver.js';

export class Process {
  readonly death: Promise<void>;
  #die = () => {};

  /** It dies just before or after a write, once it has passed this many such moments. */
  constructor(private momentsLeft = Infinity) {
    this.death = new Promise((resolve) => {
      this.#die = resolve;
    });
  }

  /** Every lasting change goes through here. A dead process changes nothing, and its calls never return. */
  async write<T>(change: () => T): Promise<T> {
    await this.#pass();
    vi.setSystemTime(Date.now() + 1);
    const result = change();
    await this.#pass();
    return result;
  }

  #pass() {
    if (this.momentsLeft-- > 0) return undefined;
    this.#die();
    return new Promise(() => {});
  }
}

export interface SourceFile {
  row: Row;
  version: string;
}

export class World {
  process = new Process();
  readonly states = new Map<string, Map<string, Buffer>>();

  readonly files = new Map<string, SourceFile>();
  rows: Row[] = [];
  readonly uncommitted = new Set<Row>();
  /** How often the source's tables have been truncated. */
  generation = 0;

  target: Landed[] = [];
  readonly marks = new Map<string, Buffer>();
  /** As a marker table does, this lets each delivery either land or be revoked, once. */
  readonly fates = new Map<string, 'landed' | 'absent'>();

  stateOf(home: string) {
    const files = this.states.get(home) ?? new Map<string, Buffer>();
    this.states.set(home, files);
    return files;
  }
}

/** The world of the sequence that is being played, for the connectors that stand in for the real ones. */
export const present = { world: new World() };

/** As much of a store as documents need. */
export function storeOver(files: Map<string, Buffer>, process: Process) {
  const below = (folder: string) => [...files.keys()].filter((path) => path.startsWith(`${folder}/`));
  const entry = (path: string) => ({ path, size: files.get(path)?.length ?? 0, version: '' });
  const remove = async (paths: readonly string[]) => {
    for (const path of paths) if (files.has(path)) await process.write(() => files.delete(path));
  };
  const store: Partial<Store> = {
    url: (path) => path,
    async list(folder) {
      const paths = below(folder);
      const folders = paths.flatMap((path) => /^[^/]+(?=\/)/.exec(path.slice(folder.length + 1)) ?? []);
      return {
        files: paths.filter((path) => parentOf(path) === folder).map(entry),
        folders: [...new Set(folders)].map((name) => `${folder}/${name}`),
      };
    },
    stat: async (path) => (files.has(path) ? entry(path) : undefined),
    async *read(path) {
      const bytes = files.get(path);
      if (!bytes) throw Object.assign(new Error(`There is no ${path}.`), { code: 'ENOENT' });
      yield bytes;
    },
    write: (path, content) => process.write(() => void files.set(path, content as Buffer)),
    remove,
    removeFolder: (folder) => remove(below(folder)),
  };
  return store as Store;
}
