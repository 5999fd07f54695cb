"""Confusion matrices, with classes merged if there are too many to show."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from dimbal.report.templating import notable_classes

_MOST_CLASSES = 10


@dataclass(frozen=True)
class Confusion:
    labels: Sequence[str]
    rows: Sequence[Sequence[float]]  # by true class
    n_merged: int  # if not 0, the last row and column stand for this many classes

    @staticmethod
    def of(test: Mapping[str, Any]) -> Confusion:
        support = {label: scores["support"] for label, scores in test["per_class"].items()}
        if len(support) <= _MOST_CLASSES:
            return Confusion(list(support), test["confusion"], 0)
        shown = notable_classes(support, _MOST_CLASSES - 1)
        places = [shown.index(label) if label in shown else -1 for label in support]
        rows = [[0.0] * _MOST_CLASSES for _ in range(_MOST_CLASSES)]
        for truth, row in zip(places, test["confusion"], strict=True):
            for predicted, n in zip(places, row, strict=True):
                rows[truth][predicted] += n
        n_merged = len(support) - len(shown)
        return Confusion([*shown, f"{n_merged:,} others"], rows, n_merged)
