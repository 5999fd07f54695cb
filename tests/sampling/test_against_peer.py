"""imbalanced-learn's rows where it is deterministic, and its distribution where it is not."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from imblearn import combine, over_sampling, under_sampling
from scipy.spatial.distance import cdist
from scipy.stats import ks_2samp

import dimbal
from tests.container_kinds import KINDS, blobs, contained, sorted_rows

DETERMINISTIC = [
    ("NearMiss", {}),
    ("NearMiss", {"version": 2, "n_neighbors": 2}),
    ("NearMiss", {"version": 3}),
    ("NearMiss", {"sampling_strategy": "all"}),
    ("TomekLinks", {}),
    ("TomekLinks", {"sampling_strategy": "all"}),
    ("EditedNearestNeighbours", {}),
    ("EditedNearestNeighbours", {"kind_sel": "mode", "sampling_strategy": "all", "n_neighbors": 4}),
]
counts = st.lists(st.integers(8, 150), min_size=2, max_size=4, unique=True)
data = st.builds(blobs, counts, st.integers(2, 20), st.integers(0, 1000), st.just(0.5))


def peer(name):
    return next(
        getattr(home, name) for home in (over_sampling, under_sampling, combine) if hasattr(home, name)
    )


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("name", "options"), DETERMINISTIC)
@given(data=data, kind=st.sampled_from(KINDS), partitions=st.integers(1, 5))
def test_the_same_rows_are_kept(name, options, data, kind, partitions):
    theirs, ours = peer(name)(**options), getattr(dimbal, name)(**options)
    expected, found = theirs.fit_resample(*data), ours.fit_resample(*contained(kind, *data, partitions))
    np.testing.assert_array_equal(sorted_rows(*found), sorted_rows(*expected))
    assert ours.sampling_strategy_ == theirs.sampling_strategy_
    # With "all", two rows that are each other's nearest tie; version 3 indexes its shortlist, not the input.
    if "dask" not in kind and options.get("sampling_strategy") != "all":
        np.testing.assert_array_equal(found[0], expected[0])
        if options.get("version") != 3:
            np.testing.assert_array_equal(ours.sample_indices_, theirs.sample_indices_)


@pytest.mark.parametrize(
    ("name", "strategy"),
    [
        *(("SMOTE", one) for one in ("auto", "minority", "not minority", "all", {1: 77}, lambda y: {2: 50})),
        *(("RandomUnderSampler", one) for one in ("auto", "majority", "not majority", "all", {0: 9, 2: 20})),
        ("RandomOverSampler", "auto"),
        ("BorderlineSMOTE", "auto"),
    ],
)
def test_strategies_give_the_same_counts_in_the_same_order(name, strategy):
    X, y = blobs((200, 30, 45))
    theirs, ours = peer(name)(sampling_strategy=strategy), getattr(dimbal, name)(sampling_strategy=strategy)
    np.testing.assert_array_equal(ours.fit_resample(X, y)[1], theirs.fit_resample(X, y)[1])
    assert ours.sampling_strategy_ == theirs.sampling_strategy_


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("SMOTE", {}),
        ("BorderlineSMOTE", {}),
        ("BorderlineSMOTE", {"kind": "borderline-2"}),
        ("ADASYN", {}),
        ("RandomOverSampler", {}),
        ("RandomOverSampler", {"shrinkage": 2.0}),
    ],
)
def test_new_rows_have_the_same_distribution(name, options):
    X, y = blobs((300, 40), width=3)
    new = [
        built(sampling_strategy={1: 20_000}, random_state=0, **options).fit_resample(X, y)[0][len(X) :]
        for built in (peer(name), getattr(dimbal, name))
    ]
    to_real = [cdist(rows, X[y == 1]).min(axis=1) for rows in new]
    for theirs, ours in [*zip(new[0].T, new[1].T, strict=True), to_real]:
        assert ks_2samp(theirs, ours).statistic < 0.02


@pytest.mark.parametrize("name", ["SMOTETomek", "SMOTEENN"])
def test_combined_samplers_clean_smotes_rows_as_the_peer_would(name):
    X, y = blobs((300, 60))
    cleaner = peer("TomekLinks" if name == "SMOTETomek" else "EditedNearestNeighbours")(
        sampling_strategy="all"
    )
    expected = cleaner.fit_resample(*dimbal.SMOTE(random_state=3).fit_resample(X, y))
    np.testing.assert_array_equal(getattr(dimbal, name)(random_state=3).fit_resample(X, y)[0], expected[0])


@pytest.mark.parametrize(("name", "n_categorical", "k"), [("SMOTENC", 3, 5), ("SMOTEN", 16, 4)])
def test_levels_come_in_the_same_shares(name, n_categorical, k):
    # Two levels and five voters: the two libraries break tied votes differently.
    X, y = blobs((2_000, 200), width=16)
    frame, levels = pd.DataFrame(X), list(range(n_categorical))
    frame[levels] = (frame[levels] > 0.8).astype(int)
    options = {"sampling_strategy": {1: 20_000}, "k_neighbors": k, "random_state": 0}
    options |= {"categorical_features": levels} if name == "SMOTENC" else {}
    theirs, ours = (
        built(**options).fit_resample(frame, y)[0] for built in (peer(name), getattr(dimbal, name))
    )
    assert (theirs[levels].mean() - ours[levels].mean()).abs().max() < 0.02


@given(data=data, k=st.integers(1, 7))
def test_a_smote_row_lies_between_a_row_and_one_of_its_nearest(data, k):
    X, y = data
    smote = dimbal.SMOTE(k_neighbors=k, random_state=0)
    X_res, y_res = smote.fit_resample(X, y)
    assert len(set(Counter(y_res).values())) == 1
    parents, neighbors = smote.origins_[len(X) :][["row", "neighbor"]].to_numpy().T
    apart = np.where((y[:, None] == y) & ~np.eye(len(y), dtype=bool), cdist(X, X), np.inf)
    assert (apart.argsort(axis=1)[parents, :k] == neighbors[:, None]).any(axis=1).all()
    along, whole = X_res[len(X) :] - X[parents], X[neighbors] - X[parents]
    steps = (along * whole).sum(axis=1) / (whole**2).sum(axis=1)
    assert ((steps >= 0) & (steps <= 1)).all()
    np.testing.assert_allclose(along, steps[:, None] * whole, atol=1e-12)
