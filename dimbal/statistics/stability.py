"""The population stability index, which measures how far a histogram is from the expected one."""

import numpy as np

_LEAST_SHARE = 1e-4


def stability_index(expected: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Of each row of counts against the expected shares.

    On both sides a share is at least half a row's, so that an empty bin of a small sample adds little.
    """
    n_rows = np.maximum(counts.sum(axis=-1, keepdims=True), 1)
    least = np.maximum(0.5 / n_rows, _LEAST_SHARE)
    before, now = np.maximum(expected, least), np.maximum(counts / n_rows, least)
    return ((now - before) * np.log(now / before)).sum(axis=-1)


def index_by_chance(n_bins: int, n_expected: int, n_rows: int) -> float:
    """What two samples of one population exceed less than once in 10,000 times.

    The index times the harmonic size is nearly chi-squared, and this is just above that quantile.
    """
    freedom = max(n_bins - 1, 1)
    return (freedom + 4 * (2 * freedom) ** 0.5 + 9) * (1 / n_expected + 1 / n_rows)
