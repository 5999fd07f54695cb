from collections import Counter

import dask_ml.model_selection
import numpy as np
import pandas as pd
import pytest
from sklearn import model_selection as peer
from sklearn.tree import DecisionTreeClassifier

import dimbal
from dimbal import DataError, JobError, train_test_split
from tests.container_kinds import KINDS, arrays, blobs, contained, in_partitions

X, y = blobs((170, 31))
X[:, 0] = np.arange(len(X))  # names each row


@pytest.mark.parametrize("kind", KINDS)
def test_a_stratified_hold_out_has_exact_counts_and_the_same_rows_on_every_container(kind):
    given = contained(kind, X, y)
    sides = train_test_split(*given, test_size=0.3, stratify=given[1], random_state=1)
    assert [type(side) for side in sides] == [type(one) for one in given for _ in "ab"]
    X_train, X_test, y_train, y_test = arrays(*sides)
    assert Counter(y_test) == Counter(peer.train_test_split(y, test_size=0.3, stratify=y)[1])
    assert sorted([*X_train[:, 0], *X_test[:, 0]]) == list(range(len(X)))
    assert (np.diff(X_train[:, 0]) < 0).any()
    np.testing.assert_array_equal(y_train, y[X_train[:, 0].astype(int)])
    assert set(X_test[:, 0]) == set(train_test_split(X[:, 0], test_size=0.3, stratify=y, random_state=1)[1])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "sizes", [{}, {"test_size": 17}, {"train_size": 0.6}, {"train_size": 50, "test_size": 0.1}]
)
def test_without_shuffling_it_equals_scikit_learn(kind, sizes):
    found = arrays(*train_test_split(*contained(kind, X, y), shuffle=False, **sizes))
    for ours, theirs in zip(found, peer.train_test_split(X, y, shuffle=False, **sizes), strict=True):
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", ["KFold", "StratifiedKFold"])
def test_unshuffled_folds_are_scikit_learns(kind, name):
    ours = getattr(dimbal, name)(4).split(*contained(kind, X, y))
    for found, expected in zip(ours, getattr(peer, name)(4).split(X, y), strict=True):
        assert [list(side) for side in arrays(*found)] == [list(side) for side in expected]


def test_every_fold_of_an_unevenly_partitioned_frame_gets_its_share_of_the_minority():
    frame = in_partitions(pd.DataFrame({"x": range(26), "label": [0] * 20 + [1] * 6}), [9, 9, 22])
    folds = dimbal.StratifiedKFold(3, shuffle=True, random_state=0).split_data(frame[["x"]], frame["label"])
    assert [y_test.sum().compute() for *_, y_test in folds] == [2, 2, 2]


@pytest.mark.parametrize("splitter", [dimbal.GroupKFold(4), dimbal.StratifiedGroupKFold(4)])
def test_no_group_is_on_both_sides(splitter):
    cards = np.array([f"card {i % 23}" for i in range(len(y))])
    folds = list(splitter.split(X, y, cards))
    assert all(set(cards[train]).isdisjoint(cards[test]) for train, test in folds)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(len(y)))
    assert all(35 < len(test) < 65 for _, test in folds)


@pytest.mark.parametrize("lazy", [False, True])
def test_time_folds_roll_back_with_a_gap(lazy):
    frame = pd.DataFrame({"at": pd.date_range("2027-01-01", periods=40, tz="UTC")}).sample(
        frac=1, random_state=0
    )
    splitter = dimbal.TimeSplit(2, time="at", train="10d", gap="3d", test="5d", end="2027-01-31")
    folds = splitter.split_data(in_partitions(frame, [7]) if lazy else frame)
    days = [[sorted(*arrays(side["at"].dt.day)) for side in fold] for fold in folds]
    assert days == [[[*range(8, 18)], [*range(21, 26)]], [[*range(13, 23)], [*range(26, 31)]]]


def test_without_times_folds_expand_over_the_rows():
    found = [(list(train), list(test)) for train, test in dimbal.TimeSplit(3).split(X[:200])]
    assert found == [(list(train), list(test)) for train, test in peer.TimeSeriesSplit(3).split(X[:200])]


def test_splitters_drive_dask_mls_grid_search(client):
    pipeline = dimbal.make_pipeline(dimbal.SMOTE(random_state=0), DecisionTreeClassifier(random_state=0))
    settings = pipeline, {"decisiontreeclassifier__max_depth": [1, 3]}
    cv = dimbal.StratifiedKFold(3, shuffle=True, random_state=0)
    found = dask_ml.model_selection.GridSearchCV(*settings, cv=cv, iid=False).fit(
        *contained("dask-array", X, y)
    )
    expected = peer.GridSearchCV(*settings, cv=cv).fit(X, y)
    np.testing.assert_allclose(found.cv_results_["mean_test_score"], expected.cv_results_["mean_test_score"])


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"test_size": 1.5}, JobError, "between 0 and 1"),
        ({"test_size": 201}, DataError, "both sides need some"),
        ({"train_size": 0.8, "test_size": 0.5}, DataError, "160 training and 101 test rows"),
        ({"stratify": y, "shuffle": False}, JobError, "Leave one out"),
        ({"stratify": y[1:]}, DataError, "equally long"),
    ],
)
def test_impossible_splits_are_explained(options, error, message):
    with pytest.raises(error, match=message):
        train_test_split(X, **options)
