#!/usr/bin/env node
// Each running DuckDB query holds one of Node's I/O threads, of which there are four. The number is read when the first
// is used, and loading an ES module uses one, so this entry point is CommonJS.
process.env.UV_THREADPOOL_SIZE ??= '32';
void import('./cli/main.js');
