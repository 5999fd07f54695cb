"""Delta and Iceberg tables, as the Parquet files of one snapshot."""
