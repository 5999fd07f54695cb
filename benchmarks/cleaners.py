"""The cleaning samplers and those with an estimator, beside imbalanced-learn's with `n_jobs=-1`.

`python -m benchmarks.cleaners [words of a case's name]` uses sizes at which the peer takes seconds.
`python -m benchmarks.cleaners alone [words]` times dimbal on a million rows, where the peer takes hours.
"""

import sys
import time
import warnings
from functools import partial

import numpy as np

from benchmarks.data import GENERATORS, card_like
from benchmarks.timing import apart, heading, median_time, report, wanted

SHAPES = GENERATORS | {"card-like": card_like}
CLEANERS = [
    *("TomekLinks", "EditedNearestNeighbours", "RepeatedEditedNearestNeighbours", "AllKNN"),
    *("NeighbourhoodCleaningRule", "OneSidedSelection", "CondensedNearestNeighbour"),
]
WITH_ESTIMATOR = ["InstanceHardnessThreshold", "ClusterCentroids", "KMeansSMOTE", "SVMSMOTE"]
PARAMETERS = {"KMeansSMOTE": {"cluster_balance_threshold": 0.005}}  # No cluster is half minority.

# The sampler, the shape, the rows, the minority's rows, and the target ratio.
CASES = [
    ("TomekLinks", "heavy-tailed", 50_000, 250, 10),
    ("EditedNearestNeighbours", "card-like", 100_000, 500, 10),
    ("EditedNearestNeighbours", "heavy-tailed", 60_000, 300, 10),
    ("RepeatedEditedNearestNeighbours", "correlated", 40_000, 200, 10),
    ("AllKNN", "clustered", 60_000, 300, 10),
    ("NeighbourhoodCleaningRule", "clustered heavy-tailed", 60_000, 300, 10),
    ("OneSidedSelection", "correlated", 60_000, 300, 10),
    ("CondensedNearestNeighbour", "clustered", 4_000, 40, 10),
    ("InstanceHardnessThreshold", "correlated", 10_000, 100, 1),
    ("ClusterCentroids", "clustered", 50_000, 250, 1),
    ("KMeansSMOTE", "clustered", 200_000, 2_000, 1),
    ("SVMSMOTE", "correlated", 30_000, 300, 1),
    *((name, "correlated", 500, 50, 1) for name in CLEANERS + WITH_ESTIMATOR),
]


def built(side, name):
    if side == "dimbal":
        import dimbal as home
    elif "SMOTE" in name:
        from imblearn import over_sampling as home
    else:
        from imblearn import under_sampling as home
    sampler = getattr(home, name)(**PARAMETERS.get(name, {}))
    settings = {"n_jobs": -1, "random_state": 0}
    return sampler.set_params(**{key: settings[key] for key in settings.keys() & sampler.get_params().keys()})


def resample(side, name, shape, n_rows, n_minority):
    """Seconds, the class counts, and the sum of the rows."""
    warnings.simplefilter("ignore")
    sampler = built(side, name)
    sampler.fit_resample(*SHAPES["correlated"](100, 30))  # to warm up
    seconds, (X, y) = median_time(partial(sampler.fit_resample, *SHAPES[shape](n_rows, n_minority)))
    return seconds, np.bincount(y), X.sum(axis=1)


def compare(work, *case, target):
    (peer, *expected), (ours, counts, sums) = (
        apart(side, resample, side, *case) for side in ("peer", "dimbal")
    )
    is_same = sums.shape == expected[1].shape and np.allclose(sums, expected[1])
    report(work, peer, ours, target, "same rows" if is_same else f"counts {counts}, the peer's {expected[0]}")


def alone():
    print("| Work | dimbal | Rows kept |\n|---|---|---|")
    cases = {
        f"{name}, 1M {shape} rows": (name, shape)
        for shape in ("correlated", "clustered")
        for name in CLEANERS
    }
    for work, (name, shape) in wanted(cases).items():
        sampler, rows = built("dimbal", name), SHAPES[shape](1_000_000, 5_000)
        sampler.fit_resample(*SHAPES[shape](100, 30))
        started = time.perf_counter()
        _, y = sampler.fit_resample(*rows)
        print(f"| {work} | {time.perf_counter() - started:.3g} s | {len(y):,} |", flush=True)


if __name__ == "__main__":
    if "alone" in sys.argv:
        sys.argv.remove("alone")
        alone()
    else:
        heading()
        named = {"{}, {} rows: {:,} with {:,} minority".format(*case): case for case in CASES}
        for work, (*case, target) in wanted(named).items():
            compare(work, *case, target=target)
