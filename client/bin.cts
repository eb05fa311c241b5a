#!/usr/bin/env node
// Each running DuckDB query holds one of Node's I/O threads, of which there are four. The number is read when the first
// is used, and loading an ES module uses one, so this entry point is CommonJS. So is the bundle, which starts sooner.
process.env.UV_THREADPOOL_SIZE ??= '32';
require('./cli/bundle/main.cjs').main();
