"""A number for each row, equal where the rows' values are."""

import numpy as np

from dimbal.kernels.jit import frozen, jit_in_place, jit_step


def row_hashes(seed: int, numbers: np.ndarray, positions: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """64 bits for each row `numbers[positions]` with its `codes`. All NaNs are equal, and so are 0 and -0."""
    keys = np.random.default_rng(seed).integers(
        2**64, size=numbers.shape[1] + codes.shape[1], dtype=np.uint64
    )
    hashes = np.empty(len(positions), np.uint64)
    _row_hashes(frozen(keys), frozen(numbers), frozen(positions, np.int64), frozen(codes, np.int32), hashes)
    return hashes


@jit_step
def _mixed(bits: np.uint64) -> np.uint64:
    """MurmurHash3's 64-bit finaliser."""
    bits = (bits ^ (bits >> np.uint64(33))) * np.uint64(0xFF51AFD7ED558CCD)
    bits = (bits ^ (bits >> np.uint64(33))) * np.uint64(0xC4CEB9FE1A85EC53)
    return bits ^ (bits >> np.uint64(33))


@jit_in_place
def _row_hashes(
    keys: np.ndarray, numbers: np.ndarray, positions: np.ndarray, codes: np.ndarray, hashes: np.ndarray
) -> None:
    width = numbers.shape[1]
    for i in range(len(positions)):
        total = np.uint64(0)
        for j in range(width):
            value = np.float64(numbers[positions[i], j]) + 0.0
            total += _mixed(keys[j] ^ np.float64(value if value == value else np.nan).view(np.uint64))
        for j in range(codes.shape[1]):
            total += _mixed(keys[width + j] ^ np.uint64(codes[i, j]))
        hashes[i] = total
