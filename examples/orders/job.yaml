# A CSV file into yesterday's partition of a Hive-layout table. `npm start` runs this.
name: orders
timezone: Asia/Shanghai
params:
  dt: "@[{yyyyMMdd}-{1day}]"
from:
  type: file
  path: orders.csv
  columns:
    - { name: id, type: bigint }
    - { name: customer, type: string }
    - { name: amount, type: "decimal(12,2)" }
    - { name: paid_at, type: timestamp }
rejects: { max: 1 }
to:
  type: hive
  table: orders
  partition: { dt: "${dt}" }
  mode: overwrite
