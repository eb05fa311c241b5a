import { testFolder } from '../../../support/folder.js';
import { loadDirectly, openSteps } from '../../../support/steps.js';

const from = { type: 'file', path: 'in.csv' };
export const load = async (csv: string, to: object, job = {}) =>
  loadDirectly(await testFolder({ 'in.csv': csv }), { from, to: { mode: 'append', ...to }, ...job });

export async function begin(csv: string, to: object) {
  const folder = await testFolder({ 'in.csv': csv });
  const job = { from, to: { mode: 'append', ...to } };
  const staged = await (await openSteps(folder, job)).stage();
  if (!staged) throw new Error('Nothing was staged.');
  return { ...(await staged.begin()), abort: staged.abort };
}
