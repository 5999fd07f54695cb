"""One step of finding a ranked value: narrowing the range of keys that holds it."""

import numpy as np

from dimbal.kernels.jit import frozen, jit

BUCKETS = 256
_MAGNITUDE = np.int64(2**63 - 1)


def to_keys(values: np.ndarray) -> np.ndarray:
    """Integers that sort as the floats do. Eight divisions into `BUCKETS` narrow any range to one key."""
    bits = np.ascontiguousarray(values, np.float64).view(np.int64)
    return np.where(bits < 0, bits ^ _MAGNITUDE, bits)


def from_keys(keys: np.ndarray) -> np.ndarray:
    return np.where(keys < 0, keys ^ _MAGNITUDE, keys).view(np.float64)


def bucket_summaries(values: np.ndarray, lows: np.ndarray, highs: np.ndarray) -> tuple[np.ndarray, ...]:
    """Count, least key and greatest key in each bucket of each range. Ranges are (columns, searches)."""
    return _summaries(frozen(to_keys(values)), frozen(lows), frozen(highs))


@jit
def _summaries(keys: np.ndarray, lows: np.ndarray, highs: np.ndarray) -> tuple[np.ndarray, ...]:
    shape = (*lows.shape, BUCKETS)
    counts, least, greatest = (
        np.zeros(shape, np.int64),
        np.full(shape, _MAGNITUDE),
        np.full(shape, -_MAGNITUDE),
    )
    for column in range(lows.shape[0]):
        column_keys = keys[:, column].copy()
        for search in range(lows.shape[1]):
            low, high = lows[column, search], highs[column, search]
            shift = np.uint64(0)
            while (np.uint64(high) - np.uint64(low)) >> shift >= BUCKETS:
                shift += np.uint64(1)
            for key in column_keys:
                if low <= key <= high:
                    at = column, search, np.int64((np.uint64(key) - np.uint64(low)) >> shift)
                    counts[at] += 1
                    least[at] = min(least[at], key)
                    greatest[at] = max(greatest[at], key)
    return counts, least, greatest
