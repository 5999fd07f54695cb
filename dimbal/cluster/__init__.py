"""Finding or starting a Dask cluster, and showing jobs on its dashboard."""
