import type { Reporter, TestModule } from 'vitest/node';

/** Vitest only counts skipped tests. This names them, so that a server with no build here cannot pass unnoticed. */
export default class SkippedReporter implements Reporter {
  onTestRunEnd(modules: readonly TestModule[]) {
    const skipped = modules.flatMap((module) => [...module.children.allTests('skipped')]);
    const names = new Set(skipped.map(({ fullName }) => fullName.split(' > ')[0]));
    for (const name of names) console.log(`Skipped in: ${name}`);
  }
}
