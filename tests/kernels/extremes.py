"""Every kernel on extreme values. `test_bounds.py` runs these in a process that checks each index."""

import importlib
import pkgutil

import numba
import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

from dimbal import kernels
from dimbal.history.encoding import KEY, encode
from dimbal.history.shards import Shards
from dimbal.history.statistics import by_window, sort_rows, window_features
from dimbal.kernels.columns import column_moments, copy_rows, rescaled, transpose_into
from dimbal.kernels.draws import permuted
from dimbal.kernels.group_assignment import assign_groups
from dimbal.kernels.grouping import counting_sort, dense_codes
from dimbal.kernels.hashing import row_hashes
from dimbal.kernels.jit import frozen
from dimbal.kernels.logistic import derivatives
from dimbal.kernels.one_hot import OneHot
from dimbal.kernels.scores import outcome_sums, piecewise_linear, slots_among
from dimbal.kernels.selecting import bucket_summaries, to_keys
from dimbal.kernels.simd import LANES, store, zeros
from dimbal.kernels.sparse import as_rows, interpolated_rows, nearest_rows
from dimbal.kernels.synthesis import interpolated, most_common
from dimbal.kernels.tree_shapley import FlatTree, TreeSum
from dimbal.kernels.trees import Trees
from dimbal.table.block import Block
from dimbal.table.space import Space
from tests.history.reference import random_rows, recipe_of
from tests.neighbors.cases import cut
from tests.neighbors.test_nearest import searched
from tests.tables import finish

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

EXTREMES = [np.nan, np.inf, -np.inf, 1.7e308, -1.7e308, 1e160, 3e38, -1e30, 5e-324, -0.0, -1.0]
BELOW_ONE = np.nextafter(1, 0)


class Spoiler:
    """Makes normal arrays, with extreme values in a share of their cells."""

    def __init__(self, seed, share, extremes):
        self.rng, self.share, self.extremes = np.random.default_rng(seed), share, extremes

    def __call__(self, *shape):
        is_spoilt = self.rng.random(shape) < self.share
        return np.where(is_spoilt, self.rng.choice(self.extremes, shape), self.rng.normal(size=shape))


spoilers = st.builds(
    Spoiler,
    st.integers(0, 999),
    st.sampled_from([0.003, 0.1, 1]),
    st.lists(st.sampled_from(EXTREMES), min_size=1, max_size=3),
)
sizes = st.sampled_from([1, 2, 33, 700])


def test_indexes_are_checked_here_even_in_vector_code():
    @numba.njit
    def clear(matrix, row):
        store(matrix, row, zeros())

    with pytest.raises(IndexError):
        clear(np.ones((3, LANES), np.float32)[:2], 2)


@pytest.mark.parametrize("spoilt", ["matrix", "weights", "scale", "coefficients"])
@given(spoilers, sizes, st.sampled_from([1, 3]), st.sampled_from([1e-3, 0.5]))
def test_logistic(spoilt, spoiler, n_rows, outputs, hessian_share):
    shapes = {"matrix": (n_rows, 2), "weights": (n_rows,), "scale": (4,), "coefficients": (outputs, 5)}
    given = {name: spoiler(*shape) if name == spoilt else np.ones(shape) for name, shape in shapes.items()}
    codes = spoiler.rng.integers(3, size=(n_rows, 1)).astype(np.int32)
    _, gradient, hessian = derivatives(
        rows=np.arange(n_rows),
        labels=spoiler.rng.integers(max(outputs, 2), size=n_rows).astype(np.int16),
        fill=np.zeros(4),
        centre=np.zeros(4),
        hessian_share=hessian_share,
        one_hot=OneHot(codes, np.zeros(1, int), np.arange(3), 2),
        **given,
    )
    assert hessian.shape == (gradient.size, gradient.size)


@pytest.mark.parametrize("farthest", [False, True])
@given(spoilers, st.sampled_from([5, 70, 700]), st.sampled_from([1, 3, 25]), st.sampled_from([0, 1, np.inf]))
def test_a_search_finds_k_real_rows(farthest, spoiler, n_rows, width, penalty):
    codes = spoiler.rng.integers(3, size=(n_rows, width % 5)).astype(np.int32)
    table = cut(Block(spoiler(n_rows, width), codes, np.zeros(n_rows, np.int16), np.arange(n_rows)))
    _, rows, _ = finish(searched(table, table, 3, Space(np.zeros(width), np.ones(width), penalty), farthest))
    assert all(len(set(found) - {own}) == 3 and max(found) < n_rows for own, found in enumerate(rows))


@given(spoilers, sizes)
def test_columns(spoiler, n_rows):
    numbers, rows = spoiler(n_rows, 3), spoiler.rng.permutation(n_rows)
    count, *_, high = column_moments(numbers, rows)
    np.testing.assert_array_equal(count, (~np.isnan(numbers)).sum(axis=0))
    np.testing.assert_array_equal(high, np.fmax.reduce(numbers, initial=-np.inf))
    fill, centre, scale = spoiler(3, 3)
    expected = (np.where(np.isnan(numbers), fill, numbers)[rows] - centre) * scale
    np.testing.assert_array_equal(rescaled(numbers, fill, centre, scale, rows), expected)
    copy_rows(numbers, rows, copy := np.zeros_like(numbers), rows)
    np.testing.assert_array_equal(copy, numbers)
    copy[:] = 0
    assert transpose_into(numbers.T, copy, 1e30) == (abs(numbers) >= 1e30).any()
    np.testing.assert_array_equal(copy, numbers)


@given(spoilers, sizes)
def test_buckets(spoiler, n_rows):
    numbers, lows, highs = spoiler(n_rows, 2), to_keys(spoiler(2, 3)), to_keys(spoiler(2, 3))
    keys = to_keys(numbers)[..., None]
    counts, _, _ = bucket_summaries(numbers, lows, highs)
    np.testing.assert_array_equal(counts.sum(axis=2), ((lows <= keys) & (keys <= highs)).sum(axis=0))


@given(spoilers, sizes, sizes)
def test_scores(spoiler, n_rows, n_pivots):
    scores, pivots = spoiler(n_rows), np.sort(spoiler(n_pivots))
    assert set(slots_among(pivots, scores)) <= set(range(2 * n_pivots + 1))
    assert piecewise_linear(scores, pivots, spoiler(n_pivots), 0.1).shape == scores.shape
    labels = spoiler.rng.integers(3, size=n_rows).astype(np.int16)
    confusion, bands, *_ = outcome_sums(spoiler(n_rows, 3), labels, labels, np.ones(n_rows), 1)
    assert confusion.sum() == bands[:2].sum() == n_rows


def test_a_class_without_a_column_of_probabilities():
    labels = np.arange(3, dtype=np.int16)
    with pytest.raises(ValueError, match="beyond the 2"):
        outcome_sums(np.ones((3, 2)), labels, labels, np.ones(3), 0)


@given(spoilers, sizes, st.sampled_from([0.0, BELOW_ONE]))
def test_synthesis(spoiler, n_rows, draw):
    numbers, voters = spoiler(n_rows, 3), spoiler.rng.integers(n_rows, size=(n_rows, 6))
    new = interpolated(numbers, voters[:, 0], voters[:, 1], np.full(n_rows, draw))
    assert np.isnan(new[np.isnan(numbers[voters[:, 0]])]).all()
    voters[:, 1:] = -1
    codes = spoiler.rng.integers(-1, 2**31, size=(n_rows, 2)).astype(np.int32)
    np.testing.assert_array_equal(most_common(codes, voters, np.full(n_rows, draw)), codes[voters[:, 0]])


@given(spoilers, sizes)
def test_group_assignment(spoiler, n_groups):
    assert set(assign_groups(spoiler.rng.integers(2, size=(n_groups, 2)), spoiler(3))) <= {0, 1, 2}


@given(st.sampled_from([0, 2**63 - 1]), st.sampled_from([1, 2, 17, 2**62 + 1]))
def test_draws(seed, size):
    assert set(permuted(seed, np.array([0, size - 1]), size) // size) == {0}


@given(spoilers, sizes)
def test_row_hashes(spoiler, n_rows):
    positions = np.repeat(np.arange(n_rows), 2)
    hashes = row_hashes(0, spoiler(n_rows, 3), positions, np.zeros((2 * n_rows, 1), np.int32))
    np.testing.assert_array_equal(hashes[::2], hashes[1::2])


@given(spoilers, sizes, st.sampled_from([1e-300, 0.3, 1e308]))
def test_history(spoiler, n_rows, window):
    recipe, rows = recipe_of("card", windows=[window]), random_rows(n_rows, n_rows)
    times = frozen(np.nan_to_num(spoiler(n_rows), posinf=0, neginf=0))
    [table] = recipe.tables
    columns = encode(rows, 0, times, recipe, table) | {"of amount": spoiler(n_rows)}
    shards = Shards(np.sort(columns[KEY]), np.zeros(n_rows), []).find(columns[KEY], times)
    assert sorted(counting_sort(shards, n_rows)[0]) == list(range(n_rows))
    by_time = sort_rows(columns, recipe, table, n_earlier=n_rows // 2)
    for features in by_window(recipe.features(table)):
        counts = [one.name for one in features if one.dtype.kind == "i"]
        results = window_features(by_time, features, recipe)
        assert all(((results[name] >= 0) & (results[name] <= n_rows)).all() for name in counts)


@given(spoilers, sizes, st.sampled_from([1, 2, 9]))
def test_tree_shapley(spoiler, n_rows, width):
    left = np.where(np.arange(15) < 7, 2 * np.arange(15) + 1, -1)
    tree = FlatTree(left, left + 1, spoiler.rng.integers(width, size=15), *spoiler(3, 15))
    assert TreeSum.of([tree, tree]).shapley_values(spoiler(n_rows, width))[0].shape == (n_rows, width)


@given(spoilers, sizes, st.sampled_from([0, 4, 6, 8]))
def test_trees(spoiler, n_rows, depth):
    nodes = np.arange(2 ** (depth + 1) - 1)
    left, right = (np.where(nodes < len(nodes) // 2, 2 * nodes + side, nodes) for side in (1, 2))
    feature, (threshold, value) = spoiler.rng.integers(3, size=len(nodes)), spoiler(2, len(nodes))
    trees = Trees(feature, threshold, left, right, value, np.zeros(2, int), np.arange(2), np.zeros(2))
    assert trees.sums(spoiler(n_rows, 3)).shape == (n_rows, 2)


@given(spoilers, st.sampled_from([3, 33]))
def test_sparse_rows(spoiler, n_rows):
    dense = np.where(spoiler.rng.random((n_rows, 5)) < 0.4, spoiler(n_rows, 5), 0)
    rows, transposed = (as_rows(scipy.sparse.csr_array(one)) for one in (dense, dense.T))
    _, others = nearest_rows(rows, transposed, (dense**2).sum(axis=1), range(n_rows), 2)
    assert ((others >= 0) & (others < n_rows) & (others != np.arange(n_rows)[:, None])).all()
    bounds, columns, _ = interpolated_rows(rows, *others.T, spoiler(n_rows))
    assert bounds[-1] == len(columns) == (dense[others] != 0).any(axis=1).sum()


def test_dense_codes_outgrow_their_table():
    codes, n_codes = dense_codes(frozen(np.tile(np.arange(-20_000, 20_000) << 40, 2)))
    assert n_codes == 40_000 and codes.tolist() == 2 * list(range(40_000))


def test_no_kernel_was_left_out():
    modules = [
        importlib.import_module(f"dimbal.kernels.{m.name}") for m in pkgutil.iter_modules(kernels.__path__)
    ]
    found = [one for module in modules for one in vars(module).values() if numba.extending.is_jitted(one)]
    assert found and [one.__name__ for one in found if not one.signatures] == []
