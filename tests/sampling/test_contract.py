"""What holds for every sampler, on every container."""

import pickle
from collections import Counter

import dask
import numpy as np
import pytest
from imblearn.pipeline import make_pipeline
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

import dimbal
from tests.container_kinds import KINDS, arrays, blobs, contained, sorted_rows
from tests.sampling.every import every_sampler

X, y = blobs((200, 30, 45))
X = np.column_stack([X, np.arange(len(X)) % 3])
VARIANTS = {
    "borderline_2": dimbal.BorderlineSMOTE(kind="borderline-2"),
    "shrinkage": dimbal.RandomOverSampler(shrinkage=0.5),
    "nearmiss_2": dimbal.NearMiss(version=2),
    "nearmiss_3": dimbal.NearMiss(version=3, n_neighbors_ver3=9),
    "SMOTENC": dimbal.SMOTENC([4]),
    "hard_voting": dimbal.ClusterCentroids(voting="hard"),
    "replacement": dimbal.RandomUnderSampler(replacement=True),
}
EVERY = every_sampler() | VARIANTS


@pytest.fixture(params=EVERY)
def sampler(request):
    sampler = clone(EVERY[request.param])
    return sampler.set_params(random_state=0) if "random_state" in sampler.get_params() else sampler


@pytest.mark.parametrize("kind", KINDS)
def test_every_container_gives_the_same_rows_in_its_own_kind(sampler, kind):
    given = contained(kind, X, y)
    result = sampler.fit_resample(*given)
    assert [type(one) for one in result] == [type(one) for one in given]
    assert list(getattr(result[0], "columns", ())) == list(getattr(given[0], "columns", ()))
    assert result[1].dtype == given[1].dtype
    np.testing.assert_array_equal(sorted_rows(*result), sorted_rows(*clone(sampler).fit_resample(X, y)))


@pytest.mark.filterwarnings("ignore:Computing mixed collections")
@pytest.mark.parametrize("kind", ["numpy", "dask-frame"])
def test_origins_and_weights_follow_the_rows(sampler, kind):
    weights = np.arange(len(y)) + 1.0
    resampled = sampler.fit_resample(*contained(kind, X, y), sample_weight=weights)
    X_res, y_res, weights_res, indices = map(np.asarray, dask.compute(*resampled, sampler.sample_indices_))
    [origins] = dask.compute(sampler.origins_)
    real = ~origins["synthetic"].to_numpy()
    assert Counter(y_res) != Counter(y)
    np.testing.assert_array_equal(origins["row"], indices)
    np.testing.assert_array_equal(X_res[real], X[indices[real]])
    np.testing.assert_array_equal(y_res, y[indices])
    np.testing.assert_array_equal(weights_res, weights[indices])
    assert (origins["neighbor"][real] == -1).all()


def test_the_input_is_untouched_and_the_sampler_survives_pickling(sampler):
    own_X, own_y = X.astype(np.float32), y.copy()
    own_X.flags.writeable = own_y.flags.writeable = False
    X_res, _ = sampler.fit_resample(own_X, own_y)
    assert X_res.dtype == np.float32
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(sampler)).fit_resample(own_X, own_y)[0], X_res)


def test_it_works_in_imbalanced_learns_pipeline_and_a_search(sampler):
    pipeline = make_pipeline(sampler, LogisticRegression())
    grid = {f"{pipeline.steps[0][0]}__sampling_strategy": ["auto", "all"]}
    assert GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(X, y).best_score_ > 0.4


@pytest.mark.parametrize("name", ["SMOTE", "NearMiss", "SMOTEENN"])
def test_real_workers_give_the_same_rows(client, name):
    sampler = clone(EVERY[name])
    sampler = sampler if name == "NearMiss" else sampler.set_params(random_state=0)
    many = blobs((20_000, 400), apart=2)
    found = sorted_rows(*sampler.fit_resample(*contained("dask-frame", *many, partitions=7)))
    np.testing.assert_array_equal(found, sorted_rows(*sampler.fit_resample(*many)))


@pytest.mark.parametrize("kind", ["dask-array", "dask-frame"])
def test_dask_output_has_known_lengths_and_mixes_label_sorted_classes(kind):
    rows, labels = blobs((30_000, 300))
    order = np.argsort(labels)
    X_res, y_res = dimbal.SMOTE(random_state=0).fit_resample(*contained(kind, rows[order], labels[order]))
    parts = arrays(*y_res.to_delayed())
    lengths = X_res.chunks[0] if kind == "dask-array" else np.diff([*X_res.divisions[:-1], 60_000])
    assert len(parts) > 1
    assert [len(part) for part in parts] == list(lengths)
    assert all(0.4 < part[:500].mean() < 0.6 for part in parts)
