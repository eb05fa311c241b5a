import { hiveTable, taPartition } from '../targets/warehouse.js';
import { faultSuite } from './suite.js';

const folderTable = {
  guarantees: { append: 'piecewise', overwrite: 'gap' },
  protocol: 'none',
  sendsBatches: true,
} as const;

faultSuite([
  { name: 'ta', make: taPartition, ...folderTable },
  { name: 'hive', make: hiveTable, ...folderTable },
]);
