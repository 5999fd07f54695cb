"""The positive and negative weight at each score, or in each bin of scores."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dimbal.table.block import AMOUNT, GROUP, WEIGHT, Block


@dataclass(frozen=True)
class Histogram:
    """Lists only the keys that have weight, so a block's histogram is never longer than the block."""

    keys: np.ndarray  # rising
    sums: np.ndarray  # (3, keys): negative weight, positive weight, and one more quantity

    @staticmethod
    def of(block: Block, label: int, keys: np.ndarray, quantity: np.ndarray | None = None) -> Histogram:
        """Class `label` against the rest, by each row's key. `quantity` is summed with the rows' weights."""
        distinct, positions = _numbered(keys)
        sums = np.zeros((3, len(distinct)))
        weights = block.extras.get(WEIGHT)
        cells = 2 * positions + (block.labels == label)
        sums[:2] = np.bincount(cells, weights, 2 * len(distinct)).reshape(-1, 2).T
        if quantity is not None:
            weighted = quantity if weights is None else quantity * weights
            sums[2] = np.bincount(positions, weighted, len(distinct))
        return Histogram(distinct, sums)._without_empty_keys()

    @staticmethod
    def merge(parts: Sequence[Histogram]) -> Histogram:
        distinct, positions = _numbered(np.concatenate([part.keys for part in parts]))
        rows = (np.concatenate([part.sums[i] for part in parts]) for i in range(3))
        sums = np.array([np.bincount(positions, row, len(distinct)) for row in rows], np.float64)
        return Histogram(distinct, sums)._without_empty_keys()

    @property
    def weights(self) -> np.ndarray:
        return self.sums[0] + self.sums[1]

    def __getitem__(self, which: np.ndarray | slice) -> Histogram:
        return Histogram(self.keys[which], self.sums[:, which])

    def __sizeof__(self) -> int:
        return self.keys.nbytes + self.sums.nbytes

    def _without_empty_keys(self) -> Histogram:
        return self[np.flatnonzero(self.weights > 0)]


def log_odds_of(block: Block, label: int) -> np.ndarray:
    scores = block.to_numpy()
    return scores[:, label if scores.shape[1] > 1 else 0]


def amounts_of(block: Block, label: int) -> np.ndarray | None:
    """What is lost if each row is missed: its amount for class `label`, nothing for the rest."""
    return block.extras[AMOUNT] * (block.labels == label) if AMOUNT in block.extras else None


def units_of(block: Block) -> np.ndarray:
    """What a bootstrap draws: each row's card or, without cards, the row itself."""
    return block.extras.get(GROUP, block.rows)


def _numbered(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rising values that include all the keys, and each key's position among them."""
    if keys.dtype.kind == "i" and len(keys):
        low, high = keys.min(), keys.max()
        if high - low < 4 * len(keys):  # Counting beats sorting.
            return np.arange(low, high + 1), keys - low
    return np.unique(keys, return_inverse=True)
