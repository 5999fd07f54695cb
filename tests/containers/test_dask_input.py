"""How often Dask input is computed, and how much of it is held."""

import tracemalloc

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import dimbal
from dimbal.engine import Capacity, memory
from dimbal.engine.backends import Threads
from dimbal.table.table import most_rows_per_block
from tests.container_kinds import blobs, contained, sorted_rows

X, y = blobs((300, 40))
SAMPLERS = [dimbal.SMOTE(random_state=0), dimbal.RandomOverSampler(random_state=0), dimbal.NearMiss()]


@pytest.mark.parametrize("kind", ["dask-array", "dask-frame"])
def test_small_input_is_computed_once(kind):
    features, labels = contained(kind, X, y)
    seen = []

    def counted(part):
        seen.append(len(part))
        return part

    each = features.map_blocks if kind == "dask-array" else features.map_partitions
    dask.compute(
        *dimbal.SMOTE().fit_resample(
            each(counted, meta=X[:0] if kind == "dask-array" else features.head(0)), labels
        )
    )
    assert sum(seen) == len(X)


@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize("kind", ["dask-array", "dask-frame"])
def test_input_too_large_to_keep_gives_the_same_rows(sampler, kind, monkeypatch):
    monkeypatch.setattr(Threads, "capacity", lambda self: Capacity(1, 2, memory.AT_REST))
    found = sorted_rows(*sampler.fit_resample(*contained(kind, X, y)))
    np.testing.assert_array_equal(found, sorted_rows(*sampler.fit_resample(X, y)))


@pytest.mark.parametrize("dtype", [bool, np.int16, np.float32])
def test_copies_keep_their_type_and_any_value(dtype):
    values = np.where(X > 1, np.inf, X).astype(dtype) if dtype is np.float32 else (100 * X).astype(dtype)
    sampler = dimbal.RandomOverSampler(random_state=0)
    copies, rows = dask.compute(
        sampler.fit_resample(*contained("dask-frame", values, y))[0], sampler.sample_indices_
    )
    np.testing.assert_array_equal(copies, values[rows], strict=True)


@pytest.mark.parametrize("dtype", [bool, np.int64])
def test_copies_keep_their_values_where_gaps_change_a_partitions_type(dtype):
    size = most_rows_per_block(X.shape[1])  # Each partition is a block of its own.
    values, labels = blobs((size // 2 + 100, size // 2))
    frame = pd.DataFrame((values > 0).astype(dtype))
    parts = [frame[:size], frame[size:].drop(index=size + 50).reindex(frame.index[size:])]
    with dask.config.set({"dataframe.convert-string": False}):
        features = dd.from_map(lambda i: parts[i], [0, 1], meta=frame[:0], enforce_metadata=False)
    sampler = dimbal.RandomOverSampler(random_state=0)
    copies, rows = dask.compute(sampler.fit_resample(features, labels)[0], sampler.sample_indices_)
    np.testing.assert_array_equal(copies.to_numpy(float), pd.concat(parts).to_numpy(float)[rows])


def test_new_rows_are_made_a_few_blocks_at_a_time():
    wide, labels = blobs((40, 20), width=1_000)
    sampler = dimbal.SMOTE(sampling_strategy={1: 100_000}, random_state=0)
    resampled, _ = sampler.fit_resample(da.from_array(wide), labels)
    tracemalloc.start()
    resampled.sum().compute(num_workers=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < resampled.nbytes / 2
