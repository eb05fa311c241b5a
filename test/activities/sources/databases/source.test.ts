import { expect, test } from 'vitest';
import { expandRanges } from '../../../../activities/sources/databases/relations.js';
import { describeOn } from '../../../support/databases.js';
import { allSourceTests } from './suite.js';

test('ranges in a name keep their width, and have a limit', () => {
  expect(expandRanges('d[9-10].t_[08-09]')).toEqual(['d9.t_08', 'd9.t_09', 'd10.t_08', 'd10.t_09']);
  expect(() => expandRanges('t[0-999]_[0-999]')).toThrow(/more than/);
});

await describeOn([{ mysql: 'MariaDB', postgres: 'PostgreSQL' }, { mysql: 'MySQL 8.4' }], allSourceTests);
