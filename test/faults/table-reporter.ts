import type { Reporter, TestModule } from 'vitest/node';

/** Prints how many faulted runs ended right, by fault and by target. */
export default class TableReporter implements Reporter {
  onTestRunEnd(modules: readonly TestModule[]) {
    const runs = modules
      .flatMap((module) => [...module.children.allTests()])
      .filter((test) => test.name.includes(' | ') && test.result().state !== 'skipped')
      .map((test) => ({ fields: test.name.split(' | '), isRight: test.result().state === 'passed' }));
    const tables = (['Target', 'Mode', 'Fault'] as const).map((heading, field) => {
      const rows = [...new Set(runs.map(({ fields }) => fields[field]))].sort().map((value) => {
        const own = runs.filter(({ fields }) => fields[field] === value);
        return `| ${value} | ${own.length} | ${own.filter(({ isRight }) => isRight).length} |`;
      });
      return [`| ${heading} | Faulted runs | Ended right |`, '|---|--:|--:|', ...rows].join('\n');
    });
    console.log(
      `\n${tables.join('\n\n')}\n\n${runs.filter(({ isRight }) => isRight).length} of ${runs.length} faulted runs ended right.`,
    );
  }
}
