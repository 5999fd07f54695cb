"""Exact metrics, calibration and thresholds from a scored table, computed on the workers.

A scored block's numbers are raw log-odds: one column for the positive class or, with more than two classes,
one column for each class against the rest.
"""
