"""The shape of prepared features: what `prepare` promises and what every model reads."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from dimbal.table.block import Block


@dataclass(frozen=True)
class Design:
    """In a prepared block no number is missing, and a categorical column with `L` levels has codes from
    0 to `L`. The code `L` stands for every rare or unseen level."""

    n_numeric: int
    levels: tuple[int, ...] = ()
    drop_first: bool = False

    @property
    def width(self) -> int:
        return self.n_numeric + sum(max(0, count - self.drop_first) for count in self.levels)

    def matrix(self, block: Block) -> np.ndarray:
        """The numbers, then the one-hot columns. A rare or unseen level is all zeros."""
        if not self.levels:
            return block.numbers
        matrix = np.zeros((len(block), self.width), block.numbers.dtype)
        matrix[:, : self.n_numeric] = block.numbers
        start = self.n_numeric
        for codes, count in zip(block.codes.T, self.levels, strict=True):
            lit = np.flatnonzero((codes >= self.drop_first) & (codes < count))
            matrix[lit, start + codes[lit] - self.drop_first] = 1
            start += max(0, count - self.drop_first)
        return matrix
