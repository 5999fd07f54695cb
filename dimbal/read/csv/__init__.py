"""CSV to Parquet: each file is split into cells, then all files agree on what each column holds."""
