# One CSV object for each region, named after it: sales/<region>_<load>.<n>.csv.
# Set OSS_ENDPOINT, OSS_BUCKET, OSS_ACCESS_KEY_ID and OSS_ACCESS_KEY_SECRET first.
# Most other S3 servers also need --param pathStyle=true.
name: sales-by-region
params:
  pathStyle: "false"
from:
  type: generate
  rows: 1000
  columns:
    - { name: product, type: string, value: tea }
transform:
  - sql: |
      select row_number() over () as id, product, ['north', 'east', 'south', 'west'][id % 4 + 1] as region
      from input
to:
  type: oss
  endpoint: ${env:OSS_ENDPOINT}
  bucket: ${env:OSS_BUCKET}
  accessKeyId: ${env:OSS_ACCESS_KEY_ID}
  accessKeySecret: ${env:OSS_ACCESS_KEY_SECRET}
  pathStyle: ${pathStyle}
  path: sales/
  nameBy: region
  keepNameColumn: false
  suffix: .csv
  marker: _SUCCESS
  mode: overwrite
