"""Putting rows with the same key together."""

import numpy as np

from dimbal.kernels.jit import jit, jit_inlined

Array = np.ndarray


@jit
def counting_sort(codes: Array, n_codes: int) -> tuple[Array, Array]:
    """The stable order of the rows by code, and where in it each code starts and the last one ends."""
    bounds = np.zeros(n_codes + 2, np.int64)
    for code in codes:
        bounds[code + 2] += 1
    for code in range(n_codes):
        bounds[code + 2] += bounds[code + 1]
    order = np.empty(len(codes), np.intp)
    for row, code in enumerate(codes):
        order[bounds[code + 1]] = row
        bounds[code + 1] += 1
    return order, bounds[:-1]


@jit
def dense_codes(hashes: Array) -> tuple[Array, int]:
    """Numbers from 0 for the different hashes, and how many there are. Faster than `pandas.factorize`."""
    codes, distinct = np.empty(len(hashes), np.uint32), np.empty(len(hashes), np.int64)
    n_codes, row, bits = 0, 0, 14
    while row < len(hashes):
        slots = np.full(1 << bits, -1, np.int32)
        for code in range(n_codes):
            slots[_slot(slots, bits, distinct, distinct[code])] = code
        while row < len(hashes) and n_codes < len(slots) // 8:
            slot = _slot(slots, bits, distinct, hashes[row])
            if slots[slot] < 0:
                slots[slot], distinct[n_codes] = n_codes, hashes[row]
                n_codes += 1
            codes[row] = slots[slot]
            row += 1
        bits += 2
    return codes, n_codes


@jit_inlined
def _slot(slots: Array, bits: int, distinct: Array, value: int) -> np.uint64:
    """Where a hash table holds a value's code, or has room for it."""
    slot = (np.uint64(value) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(64 - bits)
    while slots[slot] >= 0 and distinct[slots[slot]] != value:
        slot = (slot + np.uint64(1)) & np.uint64(len(slots) - 1)
    return slot


@jit
def link_rows(codes: Array, n_codes: int) -> tuple[Array, Array]:
    """Each row's next row with the same code, or else the number of rows; and each code's first row."""
    following, firsts = np.empty(len(codes), np.uint32), np.full(n_codes, len(codes), np.uint32)
    for row in range(len(codes) - 1, -1, -1):
        following[row], firsts[codes[row]] = firsts[codes[row]], row
    return following, firsts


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
