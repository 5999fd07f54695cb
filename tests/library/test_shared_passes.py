"""On Dask input, the folds of `cross_validate` share their passes over the data."""

import collections
import threading

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

import dimbal
from dimbal import cross_val_score, make_pipeline
from dimbal.engine import Capacity, memory
from dimbal.engine.backends import Threads
from tests.container_kinds import blobs, contained

X, y = blobs((900, 100))
ESTIMATORS = {
    "a classifier": dimbal.LogisticRegression(),
    "dimbal's steps": make_pipeline(
        dimbal.StandardScaler(), dimbal.SMOTE(random_state=0), dimbal.SGDClassifier(random_state=0)
    ),
    "scikit-learn's steps": make_pipeline(PCA(3), dimbal.NearMiss(), DecisionTreeClassifier(random_state=0)),
    "partial_fit": GaussianNB(),
}


@pytest.fixture
def no_room_to_persist(monkeypatch):
    """Workers with no memory to spare, and enough of them for all the fits to run side by side."""
    monkeypatch.setattr(Threads, "capacity", lambda self: Capacity(8, 8, memory.AT_REST))


def scores_and_reads(estimator, kind, n_folds, **options):
    """The scores, and how often the most read partition was computed."""
    reads, rows = [], np.array_split(np.c_[X, y], 3)

    def read(number):
        reads.append(number)
        return rows[number]

    if kind == "dask-frame":
        frame = dd.from_map(lambda i: pd.DataFrame(read(i)), range(3), meta=pd.DataFrame(rows[0][:0]))
        features, labels = frame.drop(columns=4), frame[4].astype(int)
    else:
        chunks = tuple(map(len, rows)), (5,)
        array = da.map_blocks(lambda block_id: read(block_id[0]), chunks=chunks, meta=rows[0][:0])
        features, labels = array[:, :4], array[:, 4].astype(int)
    scores = cross_val_score(estimator, features, labels, cv=n_folds, scoring="roc_auc", **options)
    return scores, max(collections.Counter(reads).values())


@pytest.mark.parametrize(
    ("name", "kind"), [*((name, "dask-array") for name in ESTIMATORS), ("dimbal's steps", "dask-frame")]
)
def test_more_folds_read_the_input_no_more_often(name, kind, no_room_to_persist):
    alone, reads_alone = scores_and_reads(ESTIMATORS[name], kind, 2, n_jobs=1)
    shared, reads_for_two = scores_and_reads(ESTIMATORS[name], kind, 2)
    _, reads_for_five = scores_and_reads(ESTIMATORS[name], kind, 5)
    np.testing.assert_array_equal(shared, alone)
    assert 1 < reads_for_two < reads_alone
    assert reads_for_five <= reads_for_two + 1  # The slowest of five fits may take a step more.


def test_persisted_input_scores_as_in_memory_on_real_workers(client):
    pipeline = make_pipeline(dimbal.StandardScaler(), PCA(3), dimbal.LogisticRegression())
    persisted = [rows.persist() for rows in contained("dask-frame", X, y)]
    found = cross_val_score(pipeline, *persisted, cv=3, scoring="roc_auc")
    np.testing.assert_allclose(found, cross_val_score(pipeline, X, y, cv=3, scoring="roc_auc"))


class FailsInOneFold(dimbal.LogisticRegression):
    def fit(self, X, y):
        if len(X) % 2:
            raise ZeroDivisionError
        return super().fit(X, y)


@pytest.mark.parametrize(
    ("estimator", "features", "error"),
    [
        (FailsInOneFold(), X[:-3], ZeroDivisionError),
        (dimbal.LogisticRegression(), np.r_[X[:-1], np.full((1, 4), np.inf)], dimbal.DataError),
    ],
)
def test_a_fold_that_fails_raises_its_error_and_stops_the_others(estimator, features, error):
    with pytest.raises(error):
        cross_val_score(estimator, *contained("dask-array", features, y[: len(features)]), cv=dimbal.KFold(3))
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("dimbal-call")]
