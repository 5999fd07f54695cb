"""NumPy, pandas and Dask containers into a table, and the same kinds back out."""
