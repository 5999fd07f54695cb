import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from dimbal.kernels.draws import permuted, uniform


@given(st.integers(1, 3000), st.integers(0, 2**62))
def test_a_shuffle_hits_every_position_once(size, seed):
    assert sorted(permuted(seed, np.arange(size), size)) == list(range(size))


def test_draws_are_uniform():
    landed = np.array([permuted(seed, np.arange(1), 6)[0] for seed in range(6000)])
    assert np.abs(np.bincount(landed) - 1000).max() < 130
    assert np.abs(np.histogram(uniform(1, np.arange(100_000)), 10, (0, 1))[0] - 10_000).max() < 400
