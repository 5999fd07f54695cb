"""Rows in blocks on Dask, and the few operations that every stage is written in."""
