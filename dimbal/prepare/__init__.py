"""Filling gaps, scaling numbers and numbering levels, all learnt from training rows only."""
