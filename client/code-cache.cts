/**
 * Loads the bundled command with the bytecode that an earlier run left, which saves a quarter of a small load's time.
 * Node 20 has no `enableCompileCache`, and the packages that stand in for it cannot `require` an ES module.
 */
import fs = require('node:fs');
import Module = require('node:module');
import path = require('node:path');
import v8 = require('node:v8');
import vm = require('node:vm');
import zlib = require('node:zlib');
import cacheOf = require('../worker/cache-folder.cjs');

const FOLDER = path.join(__dirname, 'cli/bundle');
const ENTRY = './main.cjs';
const CACHE_FILE = path.join(cacheOf(process.env), 'bytecode');

// The entry names the other chunks by their hashes. V8 itself checks only its own version and a source's length.
const build = zlib.crc32(fs.readFileSync(path.join(FOLDER, ENTRY)));
const requireOutside = Module.createRequire(path.join(FOLDER, ENTRY));
const loaded = new Map<string, { exports: unknown }>();
const uncached = new Map<string, vm.Script>();
const bytecode = readCache() ?? new Map<string, Buffer>();

function readCache(): Map<string, Buffer> | undefined {
  try {
    const stored = v8.deserialize(fs.readFileSync(CACHE_FILE));
    return stored.build === build ? stored.bytecode : undefined;
  } catch {
    return undefined;
  }
}

function saveCache(): void {
  if (uncached.size === 0) return;
  const partial = `${CACHE_FILE}.${process.pid}`;
  try {
    fs.mkdirSync(path.dirname(CACHE_FILE), { recursive: true });
    for (const [id, script] of uncached) bytecode.set(id, script.createCachedData());
    fs.writeFileSync(partial, v8.serialize({ build, bytecode }), { flush: true });
    fs.renameSync(partial, CACHE_FILE);
  } catch {
    // A full or read-only disk only makes the next run start more slowly.
    if (fs.existsSync(partial)) fs.rmSync(partial);
  }
}

function load(id: string): unknown {
  if (!id.startsWith('./')) return requireOutside(id);
  const known = loaded.get(id);
  if (known) return known.exports;
  const [filename, module] = [path.join(FOLDER, id), { exports: {} }];
  loaded.set(id, module);
  const script = new vm.Script(Module.wrap(fs.readFileSync(filename, 'utf8')), {
    filename,
    cachedData: bytecode.get(id),
  });
  if (script.cachedDataRejected !== false) uncached.set(id, script);
  script.runInThisContext()(module.exports, load, module, filename, FOLDER);
  return module.exports;
}
load.resolve = requireOutside.resolve;

export = { loadCommand: () => load(ENTRY) as { main(): Promise<void> }, saveCache };
