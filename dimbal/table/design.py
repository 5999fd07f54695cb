"""The shape of prepared features: what `prepare` promises and what every model reads."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dimbal.kernels.one_hot import OneHot
from dimbal.table.block import Block


@dataclass(frozen=True)
class Design:
    """In a prepared block no number is missing, and a categorical column with `L` levels has codes from
    0 to `L`. The code `L` stands for every rare or unseen level."""

    n_numeric: int
    levels: tuple[int, ...] = ()
    drop_first: bool = False

    @cached_property
    def width(self) -> int:
        return self.n_numeric + sum(max(0, count - self.drop_first) for count in self.levels)

    def matrix(self, block: Block) -> np.ndarray:
        """The numbers, then the one-hot columns. A rare or unseen level is all zeros."""
        if not self.levels:
            return block.to_numpy()
        matrix = np.zeros((len(block), self.width), block.to_numpy().dtype)
        matrix[:, : self.n_numeric] = block.to_numpy()
        self.one_hot(block).write(matrix[:, self.n_numeric :])
        return matrix

    def one_hot(self, block: Block) -> OneHot:
        return OneHot(block.codes, *self._code_columns, self.width - self.n_numeric)

    @cached_property
    def _code_columns(self) -> tuple[np.ndarray, np.ndarray]:
        has_column = np.array(
            [self.drop_first <= code < n for n in self.levels for code in range(n + 1)], bool
        )
        starts = np.cumsum([0, *self.levels]) + np.arange(len(self.levels) + 1)
        return starts[:-1], np.where(has_column, np.cumsum(has_column) - 1, has_column.sum())
