"""Loads a CSV file through Arrow, or a MySQL table through ConnectorX, into Parquet with dlt."""

import sys

import dlt

source, output = sys.argv[1:]

if source.startswith("mysql"):
    from dlt.sources.sql_database import sql_table

    rows = sql_table(
        credentials=source.replace("mysql:", "mysql+pymysql:"),
        table="source",
        backend="connectorx",
        backend_kwargs={"conn": source, "partition_on": "id", "partition_num": 2},
    )
else:
    from pyarrow import csv, decimal128

    rows = csv.open_csv(
        source,
        read_options=csv.ReadOptions(block_size=32 << 20),
        convert_options=csv.ConvertOptions(column_types={"amount": decimal128(12, 2)}),
    )
    rows = (batch for batch in rows)

pipeline = dlt.pipeline("bench", pipelines_dir=f"{output}/.dlt", destination=dlt.destinations.filesystem(output))
pipeline.run(rows, table_name="target", loader_file_format="parquet")
