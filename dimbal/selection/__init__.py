"""Candidates against folds: the one place that knows the order of the stages."""
