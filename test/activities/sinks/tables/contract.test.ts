import { useDatabases } from '../../../support/databases.js';
import { mysqlTable } from '../../../targets/mysql.js';
import { postgresTable } from '../../../targets/postgres.js';
import { sinkContract } from '../contract.js';

const servers = useDatabases();

sinkContract(
  'mysql',
  mysqlTable(() => servers.mysql),
);
sinkContract(
  'postgres',
  postgresTable(() => servers.postgres),
);
