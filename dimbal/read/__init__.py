"""Reads Parquet and CSV files as blocks of rows."""
