from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from dimbal.engine import compute, run, task, together
from dimbal.engine.backends import Cluster
from dimbal.neighbors import nearest, outvoted, smallest_mean_distance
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


def two_sides(kind, n_references=60):
    block = rows_of(kind, 900 + n_references, 3)
    return block.take(slice(900)), renumbered(block.take(slice(900, None)), 50), space_for(block)


def closest(candidates, references, k, count, space, farthest=False):
    means = brute_force(candidates, references, k, space, farthest)[0].mean(axis=1)
    return candidates.rows[np.lexsort((candidates.rows, means))[:count]]


@pytest.mark.parametrize("farthest", [False, True])
@pytest.mark.parametrize("kind", NUMBERS)
def test_smallest_means_equal_brute_force(kind, farthest):
    candidates, references, space = two_sides(kind)
    table = cut(candidates, [0, *range(0, 900, 50)])
    found = finish(smallest_mean_distance("test", table, cut(references), 3, 40, space, farthest=farthest))
    np.testing.assert_array_equal(found, closest(candidates, references, 3, 40, space, farthest))


@pytest.mark.parametrize("count", [0, 1, 130, 900, 1000])
@pytest.mark.parametrize("ends", [(), range(100, 900, 100)], ids=["one block", "nine blocks"])
def test_smallest_means_of_shuffled_ties_against_many_groups(ends, count):
    candidates, references, space = two_sides("ties", 200)
    candidates = candidates.take(np.random.default_rng(0).permutation(900))
    sides = cut(candidates, ends), cut(references, range(0, 200, 25))
    found = run(smallest_mean_distance("test", *sides, 9, count, space, **SMALL_GROUPS), Claiming(CRAMPED))
    np.testing.assert_array_equal(found, closest(candidates, references, 9, count, space))


@pytest.mark.parametrize("n_indexes", [1, 5])
def test_folds_share_one_pass_over_the_candidates(n_indexes):
    candidates, references, space = two_sides("gaussian", 40 * n_indexes)
    reads = Counter()

    def read(block):
        reads[block.rows[0]] += 1
        return block

    table = cut(candidates, range(100, 900, 100))
    table = replace(table, blocks=[task("read", read, block) for block in table.blocks])
    others = cut(references, range(40, len(references), 40))
    folds = [smallest_mean_distance("test", table, others, k, 20, space, **SMALL_GROUPS) for k in (1, 2, 3)]
    run(together(folds), Claiming(CRAMPED))
    assert len(reads) == len(table.blocks)
    assert reads.total() < 2 * len(table.blocks)  # One pass, and samples of a few blocks.


def test_a_misleading_sample_does_not_change_the_answer():
    candidates, references, space = two_sides("gaussian")
    sampled = np.arange(900) % 16 == 0
    near = references.to_numpy()[np.arange(900) % len(references)]
    candidates = replace(candidates, numbers=np.where(sampled[:, None], near, candidates.to_numpy() + 50))
    found = finish(smallest_mean_distance("test", cut(candidates), cut(references), 3, 100, space))
    np.testing.assert_array_equal(found, closest(candidates, references, 3, 100, space))


def test_smallest_means_on_a_cluster(client):
    candidates, references, space = two_sides("offset")
    search = smallest_mean_distance(
        "test", cut(candidates, range(0, 900, 100)), cut(references), 3, 25, space
    )
    np.testing.assert_array_equal(run(search, Cluster(client)), closest(candidates, references, 3, 25, space))


@pytest.mark.parametrize("unanimous", [False, True])
@pytest.mark.parametrize("k", [1, 2, 5])
def test_outvoted_rows(k, unanimous):
    block = rows_of("ties", 300, 5)
    queries, space = block.take(np.arange(299, 0, -2)), space_for(block)
    table = cut(queries, [0, 70])
    neighbors = finish(nearest("test", table, cut(block, [99]), k, space))
    found = finish(outvoted("test", table, neighbors, unanimous=unanimous))
    lost = np.array(
        [
            set(votes) != {own} if unanimous else np.bincount(votes).argmax() != own
            for own, votes in zip(queries.labels, brute_force(queries, block, k, space)[2], strict=True)
        ]
    )
    expected = [sorted(queries.rows[part][lost[part]]) for part in (slice(0), slice(70), slice(70, None))]
    assert [rows.tolist() for rows in finish(compute(found))] == expected
