"""Random numbers that follow from a seed and a position, so that any block can be drawn on its own."""

import hashlib

import numpy as np

from dimbal.kernels.jit import frozen, jit

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_FEISTEL_ROUNDS = 6


def derive_seed(*parts: int | str) -> int:
    """An independent 63-bit seed for one purpose, such as `derive_seed(seed, "folds", label)`."""
    text = "/".join(map(str, parts))
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest()) >> 1


def uniform(seed: int, positions: np.ndarray) -> np.ndarray:
    """The numbers in [0, 1) at these positions of the seed's stream."""
    return _uniform(np.uint64(seed), frozen(positions, np.int64))


def permuted(seed: int, positions: np.ndarray, size: int) -> np.ndarray:
    """Where these positions land in the seed's shuffle of `range(size)`, without building the shuffle."""
    half_bits = max(2, (int(size - 1).bit_length() + 1) // 2)
    return _permuted(np.uint64(seed), frozen(positions, np.int64), np.uint64(size), np.uint64(half_bits))


def apportion(seed: int, total: int, weights: np.ndarray) -> np.ndarray:
    """Whole shares of `total` in proportion to the weights, rounded by lot so that none is favoured."""
    ends = np.cumsum(weights) / weights.sum() * total + uniform(seed, np.zeros(1))
    return np.diff(np.minimum(ends[:-1].astype(np.int64), total), prepend=0, append=total)


@jit
def _scramble(seed: np.uint64, position: np.uint64) -> np.uint64:
    """SplitMix64's output at a position."""
    bits = seed + (position + np.uint64(1)) * _GOLDEN
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@jit
def _uniform(seed: np.uint64, positions: np.ndarray) -> np.ndarray:
    drawn = np.empty(len(positions))
    for i in range(len(positions)):
        drawn[i] = (_scramble(seed, np.uint64(positions[i])) >> np.uint64(11)) * 2.0**-53
    return drawn


@jit
def _feistel(seed: np.uint64, value: np.uint64, half_bits: np.uint64) -> np.uint64:
    mask = (np.uint64(1) << half_bits) - np.uint64(1)
    left, right = value >> half_bits, value & mask
    for turn in range(_FEISTEL_ROUNDS):
        left, right = right, left ^ (_scramble(seed, right + (np.uint64(turn) << np.uint64(32))) & mask)
    return (left << half_bits) | right


@jit
def _permuted(seed: np.uint64, positions: np.ndarray, size: np.uint64, half_bits: np.uint64) -> np.ndarray:
    # The network shuffles a power of four. Applying it again to whatever lands past `size` shuffles
    # `range(size)`; doing so in waves lets the loop vectorise.
    landed, moving = np.empty(len(positions), np.uint64), positions.astype(np.uint64)
    owners, count = np.arange(len(positions)), len(positions)
    while count:
        for i in range(count):
            moving[i] = _feistel(seed, moving[i], half_bits)
        outside = 0
        for i in range(count):
            owner, value = owners[i], moving[i]
            landed[owner], owners[outside], moving[outside] = value, owner, value
            outside += value >= size
        count = outside
    return landed.view(np.int64)
