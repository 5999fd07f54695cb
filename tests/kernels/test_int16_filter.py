import numba
import numpy as np
import pytest

from dimbal.kernels.int16_filter import empty_grid, filter_on_grid, put_on_grid, set_floors, set_queries
from dimbal.kernels.simd import LANES


@numba.njit(error_model="numpy")
def passing(grid, queries, limits, points):
    set_queries(grid, queries)
    put_on_grid(grid, points)
    set_floors(grid, 0, limits)
    return filter_on_grid(grid, 0, 0, (1 << len(points)) - 1)


def passes(query, points, limit):
    grid = empty_grid(np.zeros((1, (len(query) + 1) // 2, LANES), np.float32), len(points))
    limits = np.array([limit, *[-1] * (LANES - 1)], np.float32)
    bits = passing(grid, query[None], limits, points)
    return np.array([bits >> i & 1 for i in range(len(points))], bool)


@pytest.mark.parametrize("width", [13, 64, 3001])
@pytest.mark.parametrize(("offset", "spread"), [(0, 0.4), (1, 1e-4), (0, 50), (2.9, 0.1), (-9, 1e-3)])
def test_a_point_right_at_the_limit_always_passes(width, offset, spread):
    query, *others = np.random.default_rng(0).normal(offset, spread, (63, width)).astype(np.float32)
    for i, square in enumerate(((np.array(others, float) - query) ** 2).sum(axis=1)):
        assert passes(query, np.array(others), square)[i]


def test_farther_points_are_ruled_out_unless_they_cannot_be_measured():
    query, *others = np.random.default_rng(0).normal(0, 0.4, (63, 64)).astype(np.float32)
    points = np.array(others)
    squares = ((points - query) ** 2).sum(axis=1)
    points[squares.argmax(), 5] = np.nan
    far = squares > 1.01 * np.median(squares)
    assert np.flatnonzero(far & passes(query, points, np.median(squares))).tolist() == [squares.argmax()]
    assert passes(query, points, np.inf).all()
