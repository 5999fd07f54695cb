"""Chooses the alerts and puts them in order, from a few numbers for each."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

# With two classes `score` is raw, which has the order of calibrated scores and never rounds to a tie.
# `day` is 0 unless each day has its own list.
CANDIDATE = np.dtype([("row", np.int64), ("score", np.float64), ("day", np.int64), ("key", np.int64)])


@dataclass(frozen=True)
class Ranking:
    top: int | None  # the most alerts in a day
    one_per_key: bool

    def best(self, candidates: np.ndarray) -> np.ndarray:
        """By day, then by falling score, then by row. What it drops cannot be an alert among more rows."""
        ranked = candidates[np.lexsort((candidates["row"], -candidates["score"], candidates["day"]))]
        if self.one_per_key and len(ranked):
            by_key = np.argsort(ranked["key"], kind="stable")
            keys, days = ranked["key"][by_key], ranked["day"][by_key]
            is_first = np.append(True, (keys[1:] != keys[:-1]) | (days[1:] != days[:-1]))
            ranked = ranked[np.sort(by_key[is_first])]
        return ranked[ranks_of(ranked) <= self.top] if self.top else ranked

    def merge(self, parts: Sequence[np.ndarray]) -> np.ndarray:
        return self.best(np.concatenate(parts))


def ranks_of(ranked: np.ndarray) -> np.ndarray:
    """From 1, on each day."""
    days = np.ascontiguousarray(ranked["day"])
    return np.arange(len(days)) - np.searchsorted(days, days) + 1
