"""How a category's values are matched with its levels."""

from __future__ import annotations

from functools import cached_property

import numpy as np
import pandas as pd

MISSING = 0  # the code of a missing category; level `i` has the code `i + 1`
UNKNOWN = -1  # the code of a level that the layout does not list


class LevelFinder:
    def __init__(self, levels: pd.Index) -> None:
        self._levels, self._typed = levels, levels.infer_objects()

    def codes(self, column: pd.Series) -> np.ndarray:
        local, seen = pd.factorize(column)
        found = self.positions(seen)
        return np.append(np.where(found < 0, UNKNOWN, found + 1), MISSING)[local]

    def positions(self, values: pd.Index) -> np.ndarray:
        """-1 for what is not a level. Numbers of one kind need not be spelt out to be matched."""
        is_alike = values.dtype.kind == self._typed.dtype.kind and values.dtype.kind in "if"
        if is_alike and self._typed.is_unique:  # Beside a float, long whole numbers may round to one.
            return self._typed.get_indexer(values.astype(self._typed.dtype))
        return self._names.get_indexer(as_text(values))

    @cached_property
    def _names(self) -> pd.Index:
        return as_text(self._levels)


def as_text(levels: pd.Index) -> pd.Index:
    """Levels are matched by name, so that 3, 3.0 and "3" are one level however a file stored them."""
    return pd.Index(
        [
            str(int(level) if isinstance(level, float) and level.is_integer() else level)
            for level in levels.tolist()
        ],
        dtype=object,
    )
