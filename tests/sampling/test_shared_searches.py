"""Folds that search as one must get exactly the rows that each gets alone."""

from dataclasses import replace

import numpy as np
import pytest

from dimbal.engine import Constant, compute, run, together
from dimbal.engine.backends import Cluster
from dimbal.neighbors import steps
from dimbal.neighbors.closest import Quota, smallest_mean_distance_in_folds
from dimbal.neighbors.folds import alike, union_of
from dimbal.neighbors.search import nearest_in_folds
from dimbal.sampling import SAMPLERS
from dimbal.sampling.context import SamplingContext, SharedSearches
from dimbal.table.block import Block
from dimbal.table.space import Space
from tests.neighbors.cases import CRAMPED, NUMBERS, SMALL_GROUPS, brute_force, cut, rows_of
from tests.neighbors.test_selections import closest
from tests.tables import Claiming, collect, finish

N_ROWS = 600
ROWS = np.arange(N_ROWS)
SPLITS = {
    "folds and refit": [ROWS, *(ROWS[part != ROWS % 3] for part in range(3))],
    "sliding windows": [ROWS[start : start + 450] for start in (150, 0, 70)],
}


def folds_of(block, split, spread=0.1):
    """Each fold's table, and its own space."""
    table, rng, width = (
        cut(block, range(100, N_ROWS, 100)),
        np.random.default_rng(1),
        block.to_numpy().shape[1],
    )
    tables = [finish(table.where("test", Block.among, Constant(rows))) for rows in SPLITS[split]]
    spaces = [Space(rng.normal(size=width), 1 + spread * rng.random(width), 1 + rng.random()) for _ in tables]
    return tables, spaces


@pytest.mark.parametrize(
    ("kind", "split", "width", "backend"),
    [
        *((kind, "folds and refit", 13, None) for kind in NUMBERS),
        *((kind, "sliding windows", 2, Claiming(CRAMPED)) for kind in ("missing", "copies")),
    ],
)
def test_one_search_equals_brute_force_in_every_fold(kind, split, width, backend):
    tables, spaces = folds_of(rows_of(kind, N_ROWS, width, levels=[3] * (width == 2)), split, spread=1)
    union, options = finish(union_of("test", tables)), SMALL_GROUPS if backend else {}
    sides = union.only_classes([0, 1]), union.only_classes([1])
    sizes = [table.only_classes([0, 1]).counts.sum(axis=1) for table in tables]
    quotas = [Quota(10 + 20 * fold, own.sum()) for fold, own in enumerate(sizes)]
    neighbors = run(nearest_in_folds("test", *sides, 3, spaces, sizes, **options), backend)
    kept = run(smallest_mean_distance_in_folds("test", *sides, 3, spaces, quotas, **options), backend)
    for fold, (table, space) in enumerate(zip(tables, spaces, strict=True)):
        own, parts = (
            [collect(table.only_classes(side)) for side in ([0, 1], [1])],
            finish(compute(neighbors[fold])),
        )
        assert list(map(len, parts)) == sizes[fold].tolist()
        for field, expected in zip(("distances", "rows", "labels"), brute_force(*own, 3, space), strict=True):
            np.testing.assert_array_equal(np.concatenate([getattr(part, field) for part in parts]), expected)
        np.testing.assert_array_equal(kept[fold], closest(*own, 3, quotas[fold].kept, space))


@pytest.fixture
def indexed(monkeypatch):
    """How many rows each index has."""
    sizes, tiles_of = [], steps.tiles_of
    monkeypatch.setattr(
        steps, "tiles_of", lambda points, *rest: sizes.append(len(points)) or tiles_of(points, *rest)
    )
    return sizes


def resampled(sampler, tables, spaces, shared, backend=None):
    contexts = [SamplingContext(space, seed, 1, unattended=True) for seed, space in enumerate(spaces)]
    if shared:
        contexts = [context.sharing(shared, table) for context, table in zip(contexts, tables, strict=True)]

    async def rows(table, context):
        return Block.concat(await compute((await sampler.resample(table, context)).blocks))

    blocks = run(together(map(rows, tables, contexts)), backend)
    return [[block.rows, block.to_numpy(), block.codes, dict(block.extras)] for block in blocks]


def imbalanced():
    block = rows_of("missing", N_ROWS, 3, levels=[3])
    return replace(
        block, labels=np.random.default_rng(0).choice(3, N_ROWS, p=[0.5, 0.3, 0.2]).astype(np.int16)
    )


@pytest.mark.parametrize(
    ("kind", "parameters"),
    [
        *(
            (kind, {})
            for kind in ("nearmiss", "smote", "borderline_smote", "adasyn", "tomek", "enn", "smote_enn")
        ),
        ("nearmiss", {"version": 3, "sampling_strategy": "all"}),
        ("borderline_smote", {"variant": "borderline-2"}),
    ],
)
def test_samplers_give_the_same_rows_with_fewer_indexes(kind, parameters, indexed):
    sampler, folds = SAMPLERS[kind].from_job(parameters), folds_of(imbalanced(), "folds and refit")
    alone, n_alone = resampled(sampler, *folds, None), sum(indexed)
    indexed.clear()
    np.testing.assert_equal(resampled(sampler, *folds, SharedSearches()), alone)
    assert sum(indexed) < n_alone


def test_folds_share_a_search_on_a_cluster(client):
    sampler, folds = SAMPLERS["nearmiss"](), folds_of(imbalanced(), "sliding windows")
    together_on_cluster = resampled(sampler, *folds, SharedSearches(), Cluster(client))
    np.testing.assert_equal(together_on_cluster, resampled(sampler, *folds, None))


def test_a_fold_with_a_very_different_scale_searches_alone():
    scales = [[1, 1], [1.1, 0.9], [1, 500], [1, 0], [1, 1.2]]
    assert alike([Space(np.zeros(2), np.array(scale)) for scale in scales]) == [[0, 1, 4], [2], [3]]


def test_tables_in_different_blocks_have_no_union():
    assert finish(union_of("test", [cut(imbalanced(), [100]), cut(imbalanced(), [200])])) is None
