"""Turns NumPy, pandas and Dask input into a table, and results back into the same kinds of container."""
