"""The exact blockwise neighbour search that every sampler shares."""

from dimbal.neighbors.closest import smallest_mean_distance
from dimbal.neighbors.folds import features_only
from dimbal.neighbors.search import Neighbors, nearest
from dimbal.neighbors.votes import outvoted

__all__ = ["Neighbors", "features_only", "nearest", "outvoted", "smallest_mean_distance"]
