// Finding, reading and linking some 1,100 small modules would add most of a second to every run.
import { chmodSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { build } from 'rolldown';

/** Left to `node_modules`: few commands need them, and each is loaded only by the connector that does. */
const DRIVERS = /^(@aws-sdk|@platformatic|hive-driver|mysql2|pg|pg-copy-streams|ssh2|undici)(\/|$)/;

/** These read files beside themselves, so they stay where they are. Each is found from the package that depends on it. */
const FIXED_IN_PLACE = {
  '@duckdb/node-bindings': '@duckdb/node-api',
  '@temporalio/core-bridge/common.js': '@temporalio/worker',
  'source-map': '@temporalio/worker',
};

const fixedInPlace = {
  name: 'fixed-in-place',
  resolveId(id, importer = '') {
    const name = id === './common' && importer.includes('/core-bridge/') ? '@temporalio/core-bridge/common.js' : id;
    return name in FIXED_IN_PLACE ? `\0${name}` : null;
  },
  load(id) {
    const owner = FIXED_IN_PLACE[id.slice(1)];
    return (
      owner && `module.exports = require('node:module').createRequire(require.resolve('${owner}'))('${id.slice(1)}');`
    );
  },
  // The worker names its thread's entry point, and other files that it never imports, by relative paths.
  transform(code, id) {
    const [, inWorker] = id.split('/@temporalio/worker/');
    return (
      inWorker &&
      code.replace(
        /require\.resolve\('(\.\/[^']+)'\)/g,
        (_, path) => `require.resolve('${join('@temporalio/worker', dirname(inWorker), path)}')`,
      )
    );
  },
};

export async function bundleCommand(root) {
  const file = join(root, 'dist/client/bin.cjs');
  await build({ input: join(root, 'dist/client/bin.js'), platform: 'node', output: { file, format: 'cjs' } });
  chmodSync(file, 0o755);
  await build({
    input: join(root, 'dist/client/cli/main.js'),
    platform: 'node',
    // Workflows are bundled beforehand, so the worker's own bundler is never loaded.
    external: (id) => DRIVERS.test(id) || id.endsWith('/bundler.js'),
    plugins: [fixedInPlace],
    output: {
      dir: join(root, 'dist/client/cli/bundle'),
      cleanDir: true,
      format: 'cjs',
      strict: true,
      dynamicImportInCjs: false,
      entryFileNames: '[name].cjs',
      chunkFileNames: '[name]-[hash].cjs',
    },
  });
}
