import { useGbaseTargets } from '../../../../targets/gbase.js';
import { sinkContract } from '../../contract.js';

const { gbaseTable, gbasePartition } = useGbaseTargets();

sinkContract('gbase', gbaseTable);
sinkContract('gbase partition', gbasePartition);
