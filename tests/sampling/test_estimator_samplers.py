"""The samplers that fit an estimator, or call a function, on one worker."""

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from imblearn import over_sampling, under_sampling
from scipy.stats import ks_2samp
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.linear_model import LogisticRegression

import dimbal
from tests.container_kinds import KINDS, arrays, blobs, contained

X, y = blobs((45, 160, 70), 3, seed=1)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("InstanceHardnessThreshold", {"cv": 2}),
        ("ClusterCentroids", {}),
        ("ClusterCentroids", {"voting": "hard", "sampling_strategy": {1: 6}}),
    ],
)
def test_a_seed_gives_the_peers_rows(name, parameters):
    ours, peer = (getattr(home, name)(random_state=3, **parameters) for home in (dimbal, under_sampling))
    for found, expected in zip(ours.fit_resample(X, y), peer.fit_resample(X, y), strict=True):
        np.testing.assert_allclose(found, expected)
    assert type(ours.estimator_) is type(peer.estimator_)


def test_hardness_takes_any_labels_and_classifier():
    sampler = dimbal.InstanceHardnessThreshold(estimator=LogisticRegression(), random_state=0)
    _, labels = sampler.fit_resample(X, np.array(["a", "b", "c"])[y])
    assert np.unique(labels, return_counts=True)[1].tolist() == [45, 45, 45]


@pytest.mark.parametrize("kind", ["pandas", "polars"])
@pytest.mark.parametrize("voting", ["soft", "hard"])
def test_a_centre_takes_its_other_columns_from_the_nearest_row(voting, kind):
    columns = {"id": range(8), "n": [0, 1, 5, 50, 51, 55, 20, 21], "shop": list("aaabbbab")}
    frame, labels = (pd if kind == "pandas" else pl).DataFrame(columns), [0] * 6 + [1] * 2
    found, _ = dimbal.ClusterCentroids(voting=voting, passthrough="id", random_state=0).fit_resample(
        frame, labels
    )
    more = voting == "soft"
    expected = [[1, 1 + more, "a"], [4, 51 + more, "b"], [6, 20, "a"], [7, 21, "b"]]
    assert sorted(found.to_numpy().tolist()) == expected


def test_sparse_input_gets_real_rows_for_centres():
    sampler = dimbal.ClusterCentroids(random_state=0)
    found, _ = sampler.fit_resample(scipy.sparse.csr_array(X), y)
    assert sampler.voting_ == "hard"
    np.testing.assert_array_equal(found.toarray(), X[sampler.sample_indices_])


def least_p_value(rows, others):
    return min(ks_2samp(*columns).pvalue for columns in zip(rows.T, others.T, strict=True))


def test_kmeans_smote_has_the_peers_distribution():
    rows, blob = make_blobs(
        [200, 30, 14], centers=[[0, 0], [9, 9], [-9, 9]], cluster_std=[1, 0.7, 1.5], random_state=0
    )
    parameters = {
        "kmeans_estimator": KMeans(5, random_state=0),
        "sampling_strategy": {1: 4044},
        "random_state": 0,
    }
    ours, peer = (
        home.KMeansSMOTE(**parameters).fit_resample(rows, np.minimum(blob, 1))[0][len(rows) :]
        for home in (dimbal, over_sampling)
    )
    assert len(ours) == 4000
    assert np.mean(ours[:, 0] > 0) == pytest.approx(np.mean(peer[:, 0] > 0), abs=0.001)
    assert least_p_value(ours, peer) > 0.01


def test_kmeans_smote_says_when_no_cluster_suits():
    rows, labels = blobs((200, 12), apart=0)
    with pytest.warns(UserWarning, match="adds no rows of class 1.*Lower cluster_balance_threshold"):
        assert len(dimbal.KMeansSMOTE(random_state=0).fit_resample(rows, labels)[1]) == 212


def test_svm_smote_has_the_peers_distribution_inwards_and_outwards():
    rows, labels = blobs((150, 40), 2, apart=1.5)
    parameters = {"sampling_strategy": {1: 6040}, "random_state": 0}
    sampler = dimbal.SVMSMOTE(**parameters)
    ours = sampler.fit_resample(rows, labels)[0][190:]
    peer = over_sampling.SVMSMOTE(**parameters).fit_resample(rows, labels)[0][190:]
    origins = sampler.origins_[190:]
    parents, partners = rows[origins["row"]], rows[origins["neighbor"]]
    steps = ((ours - parents) / (partners - parents))[:, 0]
    assert set(origins["row"]) <= set(sampler.svm_estimator_.support_)
    assert (steps[:1000] >= 0).all() and (steps[-1000:] <= 0).all() and steps.min() >= -0.5
    for part in (slice(1000), slice(-1000, None)):  # Where the one kind ends is itself drawn at random.
        assert least_p_value(ours[part], peer[part]) > 0.01


@pytest.mark.parametrize(
    ("sampler", "message"),
    [
        (dimbal.InstanceHardnessThreshold(estimator=KMeans()), "has fit and predict_proba"),
        (dimbal.ClusterCentroids(estimator="kmeans"), "has fit and n_clusters"),
        (dimbal.KMeansSMOTE(kmeans_estimator=0), "1 or more"),
        (dimbal.KMeansSMOTE(kmeans_estimator=KMeans(None)), "1 or more"),
        (dimbal.SVMSMOTE(svm_estimator=LogisticRegression()), "with support_"),
        (dimbal.FunctionSampler(func=lambda X, y: X), "must return X and y"),
    ],
)
def test_an_unsuitable_estimator_is_named(sampler, message):
    with pytest.raises(dimbal.JobError, match=message):
        sampler.fit_resample(X, y)


@pytest.mark.parametrize(
    "name", ["InstanceHardnessThreshold", "SVMSMOTE", "CondensedNearestNeighbour", "FunctionSampler"]
)
def test_rows_that_fit_on_no_worker_are_refused_with_the_sizes(name, monkeypatch):
    monkeypatch.setattr("dimbal.engine.backends.process_memory", lambda: 10_000)
    with pytest.raises(
        dimbal.UnavailableError, match=f"{name}.* rows need about .*kiB. A worker has 9.77 kiB"
    ):
        getattr(dimbal, name)().fit_resample(da.from_array(X), y)


def positive_rows(X, y, column):
    return X[X[:, column] > 0], y[X[:, column] > 0]


@pytest.mark.parametrize("kind", [*KINDS, "polars"])
def test_a_function_gets_arrays_and_its_result_keeps_the_container(kind):
    given = (pl.DataFrame(X), pl.Series("label", y)) if kind == "polars" else contained(kind, X, y)
    result = dimbal.FunctionSampler(func=positive_rows, kw_args={"column": 1}).fit_resample(*given)
    assert [type(one) for one in result] == [type(one) for one in given]
    assert list(getattr(result[0], "columns", ())) == list(getattr(given[0], "columns", ()))
    np.testing.assert_equal(arrays(*result), list(positive_rows(X, y, 1)))


def test_an_unchecked_function_gets_the_input_itself_in_a_pipeline():
    frame = pd.DataFrame(X).mask(X > 2)
    complete = dimbal.FunctionSampler(func=lambda X, y: (X.dropna(), y[X.dropna().index]), validate=False)
    model = dimbal.make_pipeline(complete, LogisticRegression()).fit(frame, y)
    kept = (X <= 2).all(axis=1)
    np.testing.assert_allclose(model[-1].coef_, LogisticRegression().fit(X[kept], y[kept]).coef_, rtol=1e-4)
    with pytest.raises(dimbal.JobError, match="takes no sample_weight"):
        model.fit(frame, y, sample_weight=np.ones(len(y)))


def test_an_estimator_s_class_weight_names_labels():
    kept = []
    for first in (0, 1):
        estimator = LogisticRegression(class_weight={first + 1: 20})
        sampler = dimbal.InstanceHardnessThreshold(estimator=estimator, cv=2, random_state=0)
        kept.append(sampler.fit_resample(X, y + first)[0])
        assert sampler.estimator_.class_weight == {1: 20}
    np.testing.assert_array_equal(*kept)
