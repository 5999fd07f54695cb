"""Samplers beside imbalanced-learn's: `python -m benchmarks.samplers [words of a case's name]`."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
import polars as pl

from benchmarks.data import GENERATORS, card_like, handbook
from benchmarks.timing import apart, heading, median_time, report, wanted

MILLION, PUBLISHED = partial(card_like, 1_000_000, 5_000), partial(card_like, 199_364, 345)
SMALL = partial(card_like, 100_000, 500)

# The rows, the sampler, its parameters and the target ratio.
CASES = {
    "NearMiss-1, 1M x 29, 5,000 minority": (MILLION, "NearMiss", {}, 10),
    "NearMiss-1, 400k handbook rows x 15": (partial(handbook, 400_000), "NearMiss", {}, 20),
    "NearMiss-2, 199,364 x 29, 345 minority": (PUBLISHED, "NearMiss", {"version": 2}, 15),
    "NearMiss-3, 1M x 29, 5,000 minority": (MILLION, "NearMiss", {"version": 3}, 5),
    **{
        f"NearMiss-{version}, 1M x 24 {shape} rows, 5,000 minority": (
            partial(draw, 1_000_000, 5_000),
            "NearMiss",
            {"version": version},
            target,
        )
        for shape, draw in GENERATORS.items()
        for version, target in ((1, 20), (3, 12))
    },
    "BorderlineSMOTE, 1M x 29, 5,000 minority": (MILLION, "BorderlineSMOTE", {}, 5),
    "SMOTE, 500k x 29, 50,000 minority": (partial(card_like, 500_000, 50_000), "SMOTE", {}, 4),
    "SMOTE, 199,364 x 29, 345 minority": (PUBLISHED, "SMOTE", {}, 1.5),
    "TomekLinks, 100k x 29, 500 minority": (SMALL, "TomekLinks", {}, 20),
    **{
        f"{name}, 100k x 29, 500 minority": (SMALL, name, {}, 2)
        for name in ("ADASYN", "EditedNearestNeighbours", "SMOTETomek", "SMOTEENN")
    },
}


def resample(side, rows, name, parameters, container="NumPy"):
    """Seconds, the class counts, and the kept rows' sums where no chance is involved."""
    warnings.simplefilter("ignore")
    sampler = _sampler(side, name, parameters)
    X, y = rows()
    few = slice(None, None, len(y) // 20_000)  # to warm up on
    _run(side, sampler, *_contained(X[few], y[few], container))
    given = _contained(X, y, container)
    seconds, (X_res, y_res) = median_time(lambda: _run(side, sampler, *given))
    sums = None if "random_state" in sampler.get_params() else np.sort(np.asarray(X_res).sum(axis=1))
    return seconds, np.bincount(y_res), sums


def compare(work, rows, name, parameters, target, container="NumPy"):
    (peer, *expected), (ours, *found) = (
        apart(side, resample, side, rows, name, parameters, container) for side in ("peer", "dimbal")
    )
    report(work, peer, ours, target, _check(*expected, *found))


def _sampler(side, name, parameters):
    if side == "dimbal":
        import dimbal

        return getattr(dimbal, name)(**parameters)
    from imblearn.utils.testing import all_estimators

    sampler = dict(all_estimators("sampler"))[name](**parameters)
    return sampler.set_params(n_jobs=-1) if "n_jobs" in sampler.get_params() else sampler


def _contained(X, y, container):
    if container == "NumPy":
        return X, y
    if container == "Polars":
        return pl.DataFrame(X), pl.Series(y)
    import dask.array
    import dask.dataframe

    if container == "Dask array":
        return dask.persist(*(dask.array.from_array(part, {0: len(y) // 8}) for part in (X, y)))
    frame = pd.DataFrame(X).add_prefix("V").assign(label=y)
    if "mixed" in container:
        frame = frame.round({"V0": 0, "V1": 0}).astype({"V0": int, "V1": int, "V2": np.float32})
    if "Dask" in container:
        frame = dask.dataframe.from_pandas(frame, npartitions=8).persist()
    return frame.drop(columns="label"), frame["label"]


def _run(side, sampler, X, y):
    """From Dask input, both sides end with the result in memory."""
    if side == "peer" and isinstance(X, pl.DataFrame):  # It cannot rebuild a Polars frame itself.
        rows, labels = sampler.fit_resample(X.to_numpy(), y.to_numpy())
        return pl.DataFrame(rows, X.schema, orient="row"), pl.Series(labels)
    if not hasattr(X, "compute"):
        return sampler.fit_resample(X, y)
    import dask

    return (
        dask.compute(*sampler.fit_resample(X, y))
        if side == "dimbal"
        else sampler.fit_resample(*dask.compute(X, y))
    )


def _check(peer_counts, peer_sums, counts, sums):
    if sums is not None and sums.shape == peer_sums.shape and np.allclose(sums, peer_sums, rtol=1e-12):
        return "same rows"
    gap = np.abs(counts - peer_counts).max() / peer_counts.max()
    if sums is not None:
        return f"other rows (from ties?), counts within {gap:.1%}"
    return "same counts" if not gap else f"counts within {gap:.1%}"


if __name__ == "__main__":
    heading()
    for work, case in wanted(CASES).items():
        compare(work, *case)
