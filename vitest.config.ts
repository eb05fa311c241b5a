import { defineConfig } from 'vitest/config';

const shared = {
  testTimeout: 180_000,
  // The first use of a service may have to fetch or build it.
  hookTimeout: 900_000,
  env: { LOADLINE_TEMPORAL_RELEASES: process.env.LOADLINE_TEMPORAL_RELEASES ?? '' },
  // The compiled product runs as users get it, untransformed.
  server: { deps: { external: [/\/dist\//] } },
};

export default defineConfig({
  test: {
    maxWorkers: 3,
    reporters: ['default', './test/support/skipped-reporter.ts'],
    projects: [
      { test: { ...shared, name: 'main', include: ['test/**/*.test.ts'], exclude: ['test/interop/**'] } },
      { test: { ...shared, name: 'interop', include: ['test/interop/**/*.test.ts'] } },
    ],
  },
});
