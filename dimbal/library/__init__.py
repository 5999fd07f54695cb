"""A job's stages under scikit-learn's names, for NumPy, pandas and Dask."""
