import { onVersions, paloTargets } from '../../../targets/palo.js';
import { sinkContract } from '../contract.js';

for (const version of onVersions('0.15', '2.0', 'cloud', '3.0')) {
  const { wholeTable, partition } = paloTargets(version);
  sinkContract(`palo ${version}, a whole table`, wholeTable);
  sinkContract(`palo ${version}, a partition`, partition);
}
