"""Every public sampler that works on a table, with settings that suit small data and are quick."""

from sklearn.cluster import KMeans
from sklearn.tree import DecisionTreeClassifier

import dimbal
from dimbal.library.sampler_base import Resampler

SETTINGS = {
    "InstanceHardnessThreshold": {"estimator": DecisionTreeClassifier(max_depth=3), "cv": 2},
    "ClusterCentroids": {"estimator": KMeans(init="random", n_init=1), "voting": "soft"},
    "KMeansSMOTE": {"kmeans_estimator": KMeans(2), "cluster_balance_threshold": 0.05},
    "RepeatedEditedNearestNeighbours": {"max_iter": 2},
}


def every_sampler():
    kinds = {name: getattr(dimbal, name) for name in dimbal.__all__}
    samplers = [
        name for name, kind in kinds.items() if isinstance(kind, type) and issubclass(kind, Resampler)
    ]
    return {name: kinds[name](**SETTINGS.get(name, {})) for name in samplers}
