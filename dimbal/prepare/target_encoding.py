"""Gives the levels that `max_levels` cuts off a number each, from the labels of their training rows."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

_DIGITS = 4  # Short numbers keep a saved model small, and are read back exactly.
NO_EVIDENCE = round(float(np.log(2)), _DIGITS)  # the value of a level with the usual odds
_STANDARD_ERRORS = 2
_HIGHEST_CORRELATION = 0.5  # At this, the prior counts as one row.


@dataclass(frozen=True, eq=False)
class EncodedLevels:
    """The numeric inputs that one categorical column adds. A level that is not listed gets `NO_EVIDENCE`."""

    codes: np.ndarray
    values: np.ndarray  # (codes, inputs)

    def values_of(self, codes: np.ndarray) -> np.ndarray:
        return self._by_code[np.minimum(codes, len(self._by_code) - 1)]

    @cached_property
    def _by_code(self) -> np.ndarray:
        # The last row is for the codes above the highest listed one, and for UNKNOWN, which is -1.
        by_code = np.full((self.codes.max(initial=0) + 2, self.values.shape[1]), NO_EVIDENCE, np.float32)
        by_code[self.codes] = self.values
        return by_code


@dataclass(frozen=True)
class Prior:
    """What to expect of a level before seeing its rows. Each array has an entry for each encoded class."""

    classes: np.ndarray
    share: np.ndarray
    correlation: np.ndarray  # between the labels of two rows of one level; 0 if levels tell nothing

    @staticmethod
    def of(counts: np.ndarray, classes: np.ndarray) -> Prior:
        """A beta-binomial fit to `counts`, of shape (levels, all classes), by the method of moments.

        The correlation is a lower confidence bound, so a column of noise mostly gives a constant input.
        """
        rows, hits = counts.sum(axis=1, keepdims=True), counts[:, classes]
        share = (hits.sum(axis=0) / max(rows.sum(), 1)).clip(1e-12, 1 - 1e-12)
        # Summed over the pairs of rows in a level, the product of their labels' deviations from `share`.
        products = (hits - rows * share) ** 2 - hits * (1 - share) ** 2 - (rows - hits) * share**2
        partners = np.maximum(rows - 1, 0)
        observed = (products * (partners > 0) / (partners + 1)).sum(axis=0) / (share * (1 - share))
        error = np.sqrt(2 * (partners / (partners + 1)).sum())
        correlation = (observed - _STANDARD_ERRORS * error) / max(partners.sum(), 1)
        return Prior(classes, share, correlation.clip(0, _HIGHEST_CORRELATION))

    def encode(self, counts: np.ndarray) -> np.ndarray:
        """log(1 + a level's smoothed odds over the usual odds): never negative, as some classifiers need."""
        rows, hits = counts.sum(axis=1, keepdims=True), counts[:, self.classes]
        row_weight = self.correlation / (1 - self.correlation)  # against the prior's weight of 1
        lift_for = 1 + row_weight * hits / self.share
        lift_against = 1 + row_weight * (rows - hits) / (1 - self.share)
        return np.log1p(lift_for / lift_against).round(_DIGITS)


def encoded_classes(class_counts: np.ndarray) -> np.ndarray:
    """The classes that get an input for each encoded column. Of two, the rarer one tells all."""
    return np.arange(len(class_counts)) if len(class_counts) > 2 else np.array([class_counts.argmin()])
