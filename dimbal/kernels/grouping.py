"""Putting rows with the same key together."""

import numpy as np

from dimbal.kernels.jit import jit

Array = np.ndarray


@jit
def counting_sort(codes: Array, n_codes: int) -> tuple[Array, Array]:
    """The stable order of the rows by code, and where in it each code starts and the last one ends."""
    bounds = np.zeros(n_codes + 2, np.int64)
    for code in codes:
        bounds[code + 2] += 1
    for code in range(n_codes):
        bounds[code + 2] += bounds[code + 1]
    order = np.empty(len(codes), np.int32)
    for row, code in enumerate(codes):
        order[bounds[code + 1]] = row
        bounds[code + 1] += 1
    return order, bounds[:-1]


@jit
def is_sorted_within(times: Array, bounds: Array) -> bool:
    n_falls = 0
    for key in range(len(bounds) - 1):
        for i in range(bounds[key] + 1, bounds[key + 1]):
            n_falls += times[i] < times[i - 1]
    return n_falls == 0


@jit
def find_ranges(keys: Array, times: Array, first_keys: Array, first_times: Array) -> Array:
    """For each (key, time), the last of some sorted pairs that is not above it, or else the first."""
    found = np.empty(len(keys), np.int64)
    for i in range(len(keys)):
        low, size = 0, len(first_keys)
        while size > 1:
            middle = low + size // 2
            key, time = first_keys[middle], first_times[middle]
            low += size // 2 * ((key < keys[i]) | ((key == keys[i]) & (time <= times[i])))
            size -= size // 2
        found[i] = low
    return found
