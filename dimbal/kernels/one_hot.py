"""One-hot columns that are never written out, so that a row costs its categories and not all their levels."""

from typing import NamedTuple

import numpy as np

from dimbal.kernels.jit import frozen, jit


class OneHot(NamedTuple):
    codes: np.ndarray  # (rows, categories)
    starts: np.ndarray  # (categories,): a code plus this is its place in `columns`
    columns: np.ndarray  # the column that a code sets to 1, or `width` if it sets none
    width: int

    def times(self, vector: np.ndarray) -> np.ndarray:
        """`matrix @ vector`"""
        sums = np.zeros(len(self.codes))
        if self.width:
            _look_up(frozen(self.codes), frozen(self.starts), np.append(vector, 0)[self.columns], sums)
        return sums

    def totals(self, values: np.ndarray) -> np.ndarray:
        """`values @ matrix`"""
        by_code = np.zeros(len(self.columns))
        if self.width:
            _add_up(frozen(self.codes), frozen(self.starts), frozen(values), by_code)
        return np.bincount(self.columns, by_code, self.width + 1)[:-1]

    def write(self, zeros: np.ndarray, rows: np.ndarray | slice = slice(None)) -> None:
        """Set the ones of some rows in an array of zeros."""
        for codes, start in zip(self.codes[rows].T, self.starts, strict=True):
            columns = self.columns[codes + start]
            hot = np.flatnonzero(columns < self.width)
            zeros[hot, columns[hot]] = 1


@jit
def _look_up(codes: np.ndarray, starts: np.ndarray, table: np.ndarray, sums: np.ndarray) -> None:
    for i in range(len(codes)):
        total = 0.0
        for j in range(len(starts)):
            total += table[np.uint64(codes[i, j] + starts[j])]
        sums[i] = total


@jit
def _add_up(codes: np.ndarray, starts: np.ndarray, values: np.ndarray, totals: np.ndarray) -> None:
    for i in range(len(codes)):
        for j in range(len(starts)):
            totals[np.uint64(codes[i, j] + starts[j])] += values[i]
