import { useGbaseTargets } from '../targets/gbase.js';
import { paloPartition, paloWholeTable } from '../targets/palo.js';
import { faultSuite } from './suite.js';

const palo = { protocol: 'http', sendsBatches: true, options: { batch: { rows: 100 } } } as const;
const { gbaseTable } = useGbaseTargets();

faultSuite([
  { name: 'palo', make: paloPartition, guarantees: { append: 'piecewise', overwrite: 'atomic' }, ...palo },
  { name: 'palo, whole table', make: paloWholeTable, guarantees: { overwrite: 'atomic' }, ...palo },
  {
    name: 'gbase',
    make: gbaseTable,
    guarantees: { append: 'atomic', overwrite: 'gap' },
    protocol: 'tcp',
    sendsBatches: true,
  },
]);
