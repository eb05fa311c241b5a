/** Receipts name their target by its full path, so fixtures are recorded and opened in one fixed place. */
export const FIXTURE_FOLDER = '/tmp/loadline-fixture';

export const FIXTURE_JOB = {
  name: 'stored',
  from: { type: 'file', path: 'in/*.csv', columns: [{ name: 'id', type: 'int' }, { name: 'name' }] },
  rejects: { max: 1 },
  to: { type: 'hive', table: 'stored', partition: { dt: '20260101' }, mode: 'append' },
};
