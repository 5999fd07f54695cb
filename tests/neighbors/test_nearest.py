import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.neighbors import NearestNeighbors

from dimbal.engine import compute, run, together
from dimbal.engine.backends import Cluster, Threads
from dimbal.neighbors import nearest
from dimbal.table.space import Space
from tests.neighbors.cases import (
    CRAMPED,
    NUMBERS,
    SMALL_GROUPS,
    brute_force,
    cut,
    renumbered,
    rows_of,
    space_for,
)
from tests.tables import Claiming, finish


async def searched(queries, references, k, space, farthest=False, **options):
    found = await compute(await nearest("test", queries, references, k, space, farthest=farthest, **options))
    assert [part.rows.shape for part in found] == [(size, k) for size in queries.counts.sum(axis=1)]
    return [
        np.concatenate([getattr(part, field) for part in found]) for field in ("distances", "rows", "labels")
    ]


def assert_same(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


def check(queries, references, k, space, farthest=False, reference_ends=()):
    found = finish(searched(cut(queries), cut(references, reference_ends), k, space, farthest))
    assert_same(found, brute_force(queries, references, k, space, farthest))


@pytest.mark.parametrize("farthest", [False, True])
@pytest.mark.parametrize("kind", NUMBERS)
def test_equals_brute_force_on_awkward_numbers(kind, farthest):
    for width in (1, 3, 11):
        block = rows_of(kind, 450, width)
        check(block, block, 4, space_for(block), farthest)


@pytest.mark.parametrize("farthest", [False, True])
@pytest.mark.parametrize("penalty", [0.0, 1e-60, 0.3, 1e60])
@pytest.mark.parametrize("n_numeric", [0, 2, 10])
def test_a_mismatched_category_costs_the_penalty(n_numeric, penalty, farthest):
    block = rows_of("gaussian", 400, n_numeric, levels=(2, 5, 900_000))
    check(block, block, 3, space_for(block, penalty), farthest)


@pytest.mark.parametrize("kind", ["gaussian", "ties", "copies"])
@pytest.mark.parametrize("n_queries", [33, 1100])
def test_few_and_many_queries_in_a_deep_tree(kind, n_queries):
    block = rows_of(kind, 2500, 2, levels=(3,))
    check(block.take(slice(n_queries)), block, 6, space_for(block), reference_ends=[900, 1800])


@pytest.mark.parametrize("kind", NUMBERS)
def test_equals_brute_force_where_the_int16_filter_runs(kind):
    block = rows_of(kind, 1500, 25)
    check(block.take(slice(300)), block, 3, space_for(block))


def test_wide_rows():
    block = rows_of("gaussian", 200, 500)
    check(block, block, 5, space_for(block))


@pytest.mark.parametrize("farthest", [False, True])
def test_k_may_take_every_other_row(farthest):
    block = rows_of("ties", 70, 2)
    check(block, block, 69, space_for(block), farthest)


def test_no_queries():
    block = rows_of("gaussian", 50, 2)
    check(block.take(slice(0)), block, 3, space_for(block))


@given(
    kind=st.sampled_from(["gaussian", "ties", "copies", "missing", "outliers"]),
    n_queries=st.sampled_from([1, 9, 70, 300]),
    n_numeric=st.integers(0, 4),
    k=st.integers(1, 30),
    farthest=st.booleans(),
    shuffle=st.booleans(),
    query_ends=st.lists(st.integers(0, 300), max_size=12),
    reference_ends=st.lists(st.integers(0, 300), max_size=12),
)
def test_any_blocking_and_any_order_give_the_same_rows(
    kind, n_queries, n_numeric, k, farthest, shuffle, query_ends, reference_ends
):
    block = rows_of(kind, 300, n_numeric, levels=(3, 40))
    if shuffle:
        block = block.take(np.random.default_rng(k).permutation(300))
    queries, question = block.take(slice(n_queries)), (k, space_for(block), farthest)
    search = searched(cut(queries, query_ends), cut(block, reference_ends), *question, **SMALL_GROUPS)
    assert_same(run(search, Claiming(CRAMPED)), brute_force(queries, block, *question))


@pytest.mark.parametrize("width", [2, 8, 29])
def test_agrees_with_scikit_learn_on_thousands_of_rows(width):
    block = rows_of("gaussian", 6000, width)
    table = cut(block, [2500, 5000])
    distances, rows, _ = run(searched(table, table, 5, Space(np.zeros(width), np.ones(width))), Threads())
    expected = NearestNeighbors(n_neighbors=5).fit(block.to_numpy()).kneighbors()
    np.testing.assert_array_equal(rows, expected[1])
    np.testing.assert_allclose(distances, expected[0])


def test_searches_run_together_on_a_cluster(client):
    block, others = (
        rows_of("missing", 200, 3, levels=(4,)),
        renumbered(rows_of("ties", 15, 3, levels=(4,)), 200),
    )
    space, table = space_for(block), cut(block, range(0, 200, 45))
    both = together(
        [
            searched(table, table, 3, space, **SMALL_GROUPS),
            searched(cut(others), table, 2, space, **SMALL_GROUPS),
        ]
    )
    within, across = run(both, Cluster(client))
    assert_same(within, brute_force(block, block, 3, space))
    assert_same(across, brute_force(others, block, 2, space))
