"""Prepare, resample and train: the one place that knows their order, for jobs and the library."""
