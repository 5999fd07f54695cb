"""The cleaning samplers that work in several steps keep imbalanced-learn's rows."""

import numpy as np
import pandas as pd
import pytest
from imblearn import under_sampling
from scipy.spatial.distance import cdist

import dimbal
from tests.container_kinds import blobs, contained, sorted_rows

SMALL = {
    "two": blobs((150, 40), 3),
    "three": blobs((45, 160, 70), 5, seed=1),
    "close": blobs((50, 46), 2, apart=0.5),
}
EDITORS = [
    ("RepeatedEditedNearestNeighbours", {}),
    ("RepeatedEditedNearestNeighbours", {"kind_sel": "mode", "n_neighbors": 4, "sampling_strategy": "all"}),
    ("RepeatedEditedNearestNeighbours", {"max_iter": 2, "sampling_strategy": "majority"}),
    ("AllKNN", {}),
    ("AllKNN", {"allow_minority": True, "n_neighbors": 5}),
    ("NeighbourhoodCleaningRule", {}),
    ("NeighbourhoodCleaningRule", {"n_neighbors": 4, "threshold_cleaning": 2, "sampling_strategy": "all"}),
]


def assert_same_rows(name, X, y, **parameters):
    ours, peer = (getattr(home, name)(**parameters) for home in (dimbal, under_sampling))
    for found, expected in zip(ours.fit_resample(X, y), peer.fit_resample(X, y), strict=True):
        np.testing.assert_array_equal(found, expected)
    np.testing.assert_array_equal(ours.sample_indices_, peer.sample_indices_)
    assert getattr(ours, "n_iter_", None) == getattr(peer, "n_iter_", None)
    assert set(getattr(ours, "classes_to_clean_", ())) == set(getattr(peer, "classes_to_clean_", ()))


@pytest.mark.parametrize("data", SMALL)
@pytest.mark.parametrize(("name", "parameters"), EDITORS)
def test_the_peers_rows_in_its_order(name, parameters, data):
    assert_same_rows(name, *SMALL[data], **parameters)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("EditedNearestNeighbours", {"sampling_strategy": "all"}),
        ("EditedNearestNeighbours", {"kind_sel": "mode", "n_neighbors": 2}),
        ("RepeatedEditedNearestNeighbours", {"max_iter": 4}),
    ],
)
def test_a_class_large_enough_to_be_sampled_loses_the_same_rows(name, parameters):
    assert_same_rows(name, *blobs((150, 30_000, 180), 2, apart=0.2), **parameters)


def test_sampling_a_class_keeps_the_rule_for_ties():
    X, y = blobs((6000, 150), 2, apart=0.5)
    X = (X * 12).round()
    sampler = dimbal.EditedNearestNeighbours(n_neighbors=1)
    sampler.fit_resample(X, y)
    distances = cdist(X, X).astype(np.float32)
    np.fill_diagonal(distances, np.inf)
    assert set(sampler.sample_indices_) == set(np.flatnonzero((y == 1) | (y[distances.argmin(axis=1)] == 0)))


def test_the_cleaning_rule_takes_any_editor():
    (X, y), name = SMALL["three"], "RepeatedEditedNearestNeighbours"
    ours, peer = (
        home.NeighbourhoodCleaningRule(edited_nearest_neighbours=getattr(home, name)()).fit_resample(X, y)
        for home in (dimbal, under_sampling)
    )
    np.testing.assert_array_equal(ours[0], peer[0])


class Draws(np.random.RandomState):
    """Makes the peer draw these positions."""

    def __init__(self, positions):
        super().__init__()
        self.positions = positions

    def randint(self, low, high, size):
        return self.positions


@pytest.mark.parametrize("name", ["OneSidedSelection", "CondensedNearestNeighbour"])
@pytest.mark.parametrize(("k", "n_seeds"), [(None, 1), (3, 4), (4, 6)])
@pytest.mark.parametrize("majority", [0, 1])
def test_from_the_same_seeds_the_peer_keeps_the_same_rows(name, k, n_seeds, majority):
    X, y = blobs((90, 15), 3, apart=1.5)
    # The peer takes positions within the class for row numbers, which they are if that class comes first.
    X, y = X[np.argsort(y, kind="stable")], np.sort(y) ^ majority
    parameters = {"n_neighbors": k, "n_seeds_S": n_seeds}
    condensed = dimbal.CondensedNearestNeighbour(random_state=0, **parameters)
    condensed.fit_resample(X, y)
    seeds = condensed.sample_indices_[y[condensed.sample_indices_] == majority][:n_seeds]
    ours = getattr(dimbal, name)(random_state=0, **parameters)
    peer = getattr(under_sampling, name)(random_state=Draws(seeds), **parameters)
    np.testing.assert_array_equal(ours.fit_resample(X, y)[0], peer.fit_resample(X, y)[0])


def test_condensing_in_batches_equals_taking_the_rows_one_by_one():
    X, y = blobs((9000, 1500), 2, apart=0.1)
    X, codes = (X * 16).round(), np.arange(len(y)) % 3
    sampler = dimbal.CondensedNearestNeighbour(random_state=0)
    sampler.fit_resample(pd.DataFrame(X).assign(shop=pd.Categorical(codes)), y)
    seed, penalty = sampler.sample_indices_[0], np.median(X[y == 1].std(axis=0)) ** 2
    best, nearest, expected = np.full(len(y), np.inf), np.zeros(len(y), int), []
    for row in [*np.flatnonzero(y), seed, *np.flatnonzero((y == 0) & (np.arange(len(y)) != seed))]:
        if y[row] or row == seed or y[nearest[row]]:
            expected.append(row)
            squares = cdist(X[[row]], X, "sqeuclidean")[0] + penalty * (codes != codes[row])
            closer = (squares < best) | ((squares == best) & (row < nearest))
            best[closer], nearest[closer] = squares[closer], row
    assert len(expected) > 4000
    assert set(sampler.sample_indices_) == set(expected)


@pytest.mark.parametrize(
    "sampler",
    [dimbal.RepeatedEditedNearestNeighbours(max_iter=2), dimbal.CondensedNearestNeighbour(random_state=0)],
    ids=["repeated", "condensed"],
)
def test_real_workers_give_the_same_rows(client, sampler):
    rows = blobs((9000, 100), 2, apart=2)
    found = sorted_rows(*sampler.fit_resample(*contained("dask-frame", *rows, partitions=5)))
    np.testing.assert_array_equal(found, sorted_rows(*sampler.fit_resample(*rows)))
