"""Exact metrics, calibration and thresholds from a scored table, computed on the workers.

A scored block's numbers are raw log-odds: with two classes one column, for `Context.positive`; with more,
one column for each class against the rest.
"""
