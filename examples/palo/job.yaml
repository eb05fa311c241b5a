# Replaces one day of a Doris table, atomically. Create the table first:
#
#   CREATE TABLE visits (dt date NOT NULL, id bigint, visitor varchar(60), spent decimal(12,2))
#   DUPLICATE KEY(dt, id) PARTITION BY RANGE(dt) () DISTRIBUTED BY HASH(id) BUCKETS 1
#   PROPERTIES ("replication_num" = "1");
#
# Then set PALO_HOST, PALO_PORT (usually 9030), PALO_USER, PALO_PASSWORD and PALO_DATABASE, and:
#
#   loadline run examples/palo/job.yaml --date 2026-03-01
name: palo-visits
timezone: Asia/Shanghai
params:
  dt: "@[{yyyyMMdd}-{1day}]"
from:
  type: file
  path: visits.csv
  format: csv
to:
  type: palo
  host: ${env:PALO_HOST}
  port: ${env:PALO_PORT}
  user: ${env:PALO_USER}
  password: ${env:PALO_PASSWORD}
  database: ${env:PALO_DATABASE}
  table: visits
  partition: { dt: "${dt}" }
  mode: overwrite
