"""A selection of a matrix's rows, without a copy. A fold is 80% of a block, and few readers need a copy."""

from typing import Any, NamedTuple

import numpy as np


class RowView(NamedTuple):
    matrix: np.ndarray
    positions: np.ndarray

    def copied(self) -> np.ndarray:
        return self.matrix.take(self.positions, axis=0)

    def __reduce__(self) -> tuple[Any, ...]:
        """Only the rows in view are sent to another worker, or spilled."""
        return np.asarray, (self.copied(),)
