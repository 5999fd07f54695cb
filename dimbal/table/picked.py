"""Most of a matrix's rows, left where they are. A fold is 80% of a block, and few readers need a copy."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np


class Picked(NamedTuple):
    matrix: np.ndarray
    positions: np.ndarray

    def copied(self) -> np.ndarray:
        return self.matrix.take(self.positions, axis=0)

    def __reduce__(self) -> tuple[Any, ...]:
        """Only the picked rows travel, or spill."""
        return np.asarray, (self.copied(),)


class CopiedOnUse:
    """An attribute that may be given as `Picked`, and reads as an array."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __set__(self, instance: Any, value: np.ndarray | Picked) -> None:
        vars(instance)[self.name] = value

    def __get__(self, instance: Any, owner: type) -> np.ndarray:
        if isinstance(value := vars(instance)[self.name], Picked):
            value = vars(instance)[self.name] = value.copied()
        return value
