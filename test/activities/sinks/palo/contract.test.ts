import { paloPartition, paloWholeTable } from '../../../targets/palo.js';
import { sinkContract } from '../contract.js';

sinkContract('palo, a whole table', paloWholeTable);
sinkContract('palo, a partition', paloPartition);
