"""Where the training, validation and test rows lie in time."""

import datetime as dt
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from dimbal.report.numbers import Time

Window = Mapping[str, Any]  # its "first" and "last" time


@dataclass(frozen=True)
class Stretch:
    kind: str  # a class in style.css: train, gap, validation or test
    start: float  # as shares of the whole timeline
    length: float


@dataclass(frozen=True)
class Lane:
    title: str
    train: Window
    held_out: Window | None
    stretches: list[Stretch]


def lanes(metrics: Mapping[str, Any]) -> list[Lane]:
    """One for each fold, one for the final fit and, if another model ships, one for that."""
    if not (windows := metrics.get("windows")):
        return []
    fits = {
        f"Fold {number}": (fold["train"], fold["validation"], "validation")
        for number, fold in enumerate(windows["folds"], 1)
    }
    fits["Final fit"] = windows["train"], windows["test"], "test"
    if refit := metrics.get("refit"):
        fits["Shipped model"] = refit, None, ""
    times = [
        _number(one[end]) for fit in fits.values() for one in fit[:2] if one for end in ("first", "last")
    ]
    low, whole = min(times), max(times) - min(times) or 1

    def stretch(kind: str, first: Time, last: Time) -> Stretch:
        return Stretch(kind, (_number(first) - low) / whole, (_number(last) - _number(first)) / whole)

    drawn = []
    for title, (train, held_out, kind) in fits.items():
        stretches = [stretch("train", train["first"], train["last"])]
        if held_out and windows["gap"]:
            stretches.append(stretch("gap", train["last"], held_out["first"]))
        if held_out:
            stretches.append(stretch(kind, held_out["first"], held_out["last"]))
        drawn.append(Lane(title, train, held_out, stretches))
    return drawn


def _number(time: Time) -> float:
    if not isinstance(time, str):
        return time
    return dt.datetime.fromisoformat(time).replace(tzinfo=dt.UTC).timestamp()
