import numpy as np

from dimbal.engine import compute
from dimbal.statistics.moments import moments
from tests.tables import finish, table_of


def test_moments_match_numpy_with_gaps_and_a_large_offset():
    numbers = np.random.default_rng(0).normal(1e9, 1, (500, 3))
    numbers[::7, 1] = np.nan
    numbers[:, 2] = 0.1
    found = finish(compute(moments("test", table_of(numbers, [0] * 500))))
    np.testing.assert_allclose(found.mean, np.nanmean(numbers, axis=0))
    np.testing.assert_allclose(found.std, [*np.nanstd(numbers, axis=0)[:2], 0], rtol=1e-6)
