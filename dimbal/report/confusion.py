"""Confusion matrices that fit a phone, whatever the number of classes and the length of their labels."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from string import ascii_uppercase
from typing import Any

from dimbal.report.numbers import compact, count

_MOST_CLASSES, _MOST_WITH_ROOM = 12, 4
_LONGEST_HEADINGS = 24  # characters in all


@dataclass(frozen=True)
class Confusion:
    labels: Sequence[str]
    keys: Sequence[str]  # what heads each column: the label, if it is short enough
    rows: Sequence[Sequence[float]]  # by true class
    n_merged: int  # if not 0, the last row and column stand for this many classes

    @staticmethod
    def of(test: Mapping[str, Any], positive: str) -> Confusion:
        support = {label: scores["support"] for label, scores in test["per_class"].items()}
        shown = list(support)
        if len(support) > _MOST_CLASSES:
            falling = sorted(support, key=lambda label: (label != positive, -support[label]))
            shown = [label for label in support if label in falling[: _MOST_CLASSES - 1]]
        n_merged = len(support) - len(shown)
        size = len(shown) + bool(n_merged)
        places = [shown.index(label) if label in shown else -1 for label in support]
        rows = [[0.0] * size for _ in range(size)]
        for truth, row in zip(places, test["confusion"], strict=True):
            for predicted, n in zip(places, row, strict=True):
                rows[truth][predicted] += n
        keys = shown
        if max(map(len, shown)) * max(size, _MOST_WITH_ROOM) > _LONGEST_HEADINGS:
            sides = ["positive" if label == positive else "negative" for label in shown]
            keys = sides if size == 2 else list(ascii_uppercase[: len(shown)])
        if n_merged:
            return Confusion([*shown, f"{n_merged:,} others"], [*keys, "rest"], rows, n_merged)
        return Confusion(shown, keys, rows, 0)

    def cell(self, n: float) -> str:
        """With many classes, a cell has room for four characters."""
        if len(self.rows) <= _MOST_WITH_ROOM:
            return count(n)
        return f"{n:.{0 if n >= 10 or n == round(n) else 1}f}" if n < 9999.5 else compact(n, digits=2)
