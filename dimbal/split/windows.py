"""The dates of a split's training, validation and test rows."""

from collections.abc import Sequence
from typing import Any

from dimbal.engine import together
from dimbal.split.base import Fold, Splitter
from dimbal.split.by_order import time_span
from dimbal.split.by_time import Timed
from dimbal.table.clock import MICROSECONDS_A_DAY, Clock


async def windows_of(final: Fold, folds: Sequence[Fold], splitter: Splitter, clock: Clock) -> dict[str, Any]:
    """The first and last time of each side, as JSON values, from one pass."""
    spans = await together(
        time_span(side) for fold in (final, *folds) for side in (fold.train, fold.held_out)
    )
    train, test, *sides = [(span.low.item(), span.high.item()) for span in spans]
    validation = min(first for first, _ in sides[1::2]), max(last for _, last in sides[1::2])

    def window(times: tuple[float, float]) -> dict[str, Any]:
        return dict(zip(("first", "last"), map(clock.spelt, times) if clock.calendar else times, strict=True))

    gap_unit = MICROSECONDS_A_DAY if clock.calendar else 1
    return {
        "train": window(train),
        "validation": window(validation),
        "test": window(test),
        "folds": [
            {"train": window(ours), "validation": window(theirs)}
            for ours, theirs in zip(sides[::2], sides[1::2], strict=True)
        ],
        "gap": splitter.gap / gap_unit if isinstance(splitter, Timed) else None,
        "in_order": train[1] <= test[0],
        "zone": clock.zone,
        "trained_until": window(train)["last"],
    }
