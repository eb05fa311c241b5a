import { hiveTable, privateTable, taPartition } from '../../../targets/warehouse.js';
import { sinkContract } from '../contract.js';

sinkContract('hive', hiveTable);
sinkContract('a private hive table', privateTable);
sinkContract('ta', taPartition);
