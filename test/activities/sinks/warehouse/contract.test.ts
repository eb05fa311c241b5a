import { hiveTable, taPartition } from '../../../targets/warehouse.js';
import { sinkContract } from '../contract.js';

sinkContract('hive', hiveTable);
sinkContract('ta', taPartition);
