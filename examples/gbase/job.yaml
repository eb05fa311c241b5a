# Loads a fixed-width file into GBase 8a. The third line has no such date, and is set aside.
#
#   CREATE TABLE payments (id INT, payer VARCHAR(20), paid_on DATE, amount DECIMAL(8,2));
#
#   export GBASE_HOST=… GBASE_PORT=5258 GBASE_USER=… GBASE_PASSWORD=… GBASE_DATABASE=…
#   loadline run examples/gbase/job.yaml
name: payments
from:
  type: file
  path: payments.txt
  format: fixed
  widths: [4, 12, 10, 8] # in bytes; names and types are the table's
rejects: { max: 1 }
to:
  type: gbase
  host: ${env:GBASE_HOST}
  port: ${env:GBASE_PORT}
  user: ${env:GBASE_USER}
  password: ${env:GBASE_PASSWORD}
  database: ${env:GBASE_DATABASE}
  table: payments
  mode: overwrite
