import { faultSuite } from '../faults/suite.js';
import { startHdfs } from '../services/hdfs.js';
import { startHive } from '../services/hive.js';
import { useService } from '../support/service.js';
import { catalogPartition } from '../targets/catalog.js';
import { hdfsFolder } from '../targets/hdfs.js';

const common = { sendsBatches: true, isSlow: true } as const;

faultSuite([
  {
    name: 'hive, with a catalog',
    make: catalogPartition(useService(() => startHive())),
    guarantees: { append: 'piecewise', overwrite: 'atomic' },
    protocol: 'tcp',
    ...common,
  },
  {
    name: 'hdfs',
    make: hdfsFolder(useService(startHdfs)),
    guarantees: { append: 'piecewise', overwrite: 'piecewise' },
    protocol: 'http',
    ...common,
  },
]);
