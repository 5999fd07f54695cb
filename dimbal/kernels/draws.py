"""Random numbers that follow from a seed and a position, so that any block can be drawn on its own."""

import hashlib

import numpy as np

from dimbal.kernels.jit import frozen, jit_in_place, jit_step

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_FEISTEL_ROUNDS = 12


def derive_seed(*parts: int | str) -> int:
    """An independent 63-bit seed for one purpose, such as `derive_seed(seed, "folds", label)`."""
    text = "/".join(map(str, parts))
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest()) >> 1


def uniform(seed: int, positions: np.ndarray) -> np.ndarray:
    """The numbers in [0, 1) at these positions of the seed's stream."""
    drawn = np.empty(len(positions))
    _uniform(np.uint64(seed), frozen(positions, np.int64), drawn)
    return drawn


def permuted(seed: int, positions: np.ndarray, size: int) -> np.ndarray:
    """Where these positions land in the seed's shuffle of `range(size)`, without building the shuffle."""
    bits = max(4, int(size - 1).bit_length())
    keys = (uniform(seed, np.arange(_FEISTEL_ROUNDS)) * 2**32).astype(np.uint32)
    landed, halves = np.array(positions, np.int64), np.empty((2, len(positions)), np.uint32)
    _permute(frozen(keys), landed, int(size), bits // 2, bits - bits // 2, np.empty_like(landed), *halves)
    return landed


def apportion(seed: int, total: int, weights: np.ndarray) -> np.ndarray:
    """Whole shares of `total` in proportion to the weights, rounded at random so that none is favoured."""
    ends = np.cumsum(weights) / weights.sum() * total + uniform(seed, np.zeros(1))
    return np.diff(np.minimum(ends[:-1].astype(np.int64), total), prepend=0, append=total)


@jit_step
def _splitmix64(seed: np.uint64, position: np.uint64) -> np.uint64:
    """SplitMix64's output at a position."""
    bits = seed + (position + np.uint64(1)) * _GOLDEN
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@jit_in_place
def _uniform(seed: np.uint64, positions: np.ndarray, drawn: np.ndarray) -> None:
    for i in range(len(positions)):
        drawn[i] = (_splitmix64(seed, np.uint64(positions[i])) >> np.uint64(11)) * 2.0**-53


@jit_step
def _feistel_round(changed: np.ndarray, other: np.ndarray, key: np.uint32, bits: int) -> None:
    """One round of a Feistel network, with MurmurHash3's mixer. On 32 bits, the loop vectorises."""
    word, unused = np.uint32, np.uint32(32 - bits)
    for i in range(len(changed)):
        mixed = word(word(other[i] ^ key) * word(0x85EBCA6B))
        mixed = word(word(mixed ^ (mixed >> word(13))) * word(0xC2B2AE35))
        changed[i] ^= mixed >> unused


@jit_in_place
def _permute(
    keys: np.ndarray,
    landed: np.ndarray,
    size: int,
    low: int,
    high: int,
    owners: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
) -> None:
    # The network shuffles a power of two. Applying it again to whatever lands past `size` shuffles
    # `range(size)`; doing so for all of them at once lets the loops vectorise.
    count = len(landed)
    for i in range(count):
        owners[i], left[i], right[i] = i, landed[i] >> low, landed[i] & (1 << low) - 1
    while count:
        for step in range(0, len(keys), 2):
            _feistel_round(left[:count], right, keys[step], high)
            _feistel_round(right[:count], left, keys[step + 1], low)
        outside = 0
        for i in range(count):
            owner, value = owners[i], np.int64(left[i]) << low | right[i]
            landed[owner], owners[outside], left[outside], right[outside] = value, owner, left[i], right[i]
            outside += value >= size
        count = outside
