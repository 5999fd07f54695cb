"""Imputing, scaling and encoding the features, all learnt from training rows only."""
