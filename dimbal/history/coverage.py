"""The stretches of time in which the data has rows, and labels. They show whether history is missing."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from dimbal.engine import compute, task, tree_reduce
from dimbal.history.encoding import NO_VALUE, labels_of, times_of
from dimbal.history.features import History
from dimbal.history.recipe import Recipe

_BINS_PER_LOOKBACK, _MOST_BINS = 256, 2**16
_UNUSUAL_PAUSE = 1.5  # times the longest pause in the training data
_HARMLESS_BINS = 2  # About 7 hours in 37 days: an outage that short should not stop scoring for weeks.


@dataclass(frozen=True, eq=False)
class Coverage:
    """The first and last time in each short bin of time that has any rows, in order."""

    firsts: np.ndarray
    lasts: np.ndarray
    bin_length: float

    @property
    def longest_normal_pause(self) -> float:
        """In other data from the same source, a longer time without rows means that some are missing."""
        longest = (self.firsts[1:] - self.lasts[:-1]).max(initial=0)
        return float(max(_UNUSUAL_PAUSE * longest, _HARMLESS_BINS * self.bin_length))

    def hole(self, start: float, end: float, longest_pause: float) -> tuple[float, float] | None:
        """The longest stretch between two times that has no rows, if it is more than a pause."""
        starts, ends = np.r_[start, self.lasts].clip(start, end), np.r_[self.firsts, end].clip(start, end)
        longest = (ends - starts).argmax()
        length = ends[longest] - starts[longest]
        is_hole = length > max(longest_pause, self.bin_length) or (length and not len(self.firsts))
        return (starts[longest], ends[longest]) if is_hole else None


async def coverage_of(history: History) -> tuple[Coverage, Coverage]:
    """Of all the rows, and of those that have a label. It takes one pass."""
    recipe, survey = history.recipe, history.survey
    length = max(recipe.lookback / _BINS_PER_LOOKBACK, (survey.last - survey.first) / _MOST_BINS)
    parts = [
        task("history-coverage", _bins, frame, recipe, length, before, is_source=True)
        for frames, before in ((history.frames, np.inf), (history.earlier_frames, survey.first))
        for frame in frames
    ]
    bins = await compute(tree_reduce("history-coverage", _merged, parts))
    rows, labelled = (
        Coverage(own["min"].to_numpy(), own["max"].to_numpy(), length)
        for own in (_merged([bins], ["bin"]), bins[bins.index.get_level_values("labelled").to_numpy(bool)])
    )
    return rows, labelled


def _bins(frame: pd.DataFrame, recipe: Recipe, length: float, before: float) -> pd.DataFrame:
    times = times_of(frame, recipe)
    rows = pd.DataFrame(
        {"time": times, "bin": times // length, "labelled": labels_of(frame, recipe) != NO_VALUE}
    )
    return rows[times < before].groupby(["bin", "labelled"])["time"].agg(["min", "max"])


def _merged(parts: list[pd.DataFrame], by: list[str] | None = None) -> pd.DataFrame:
    return pd.concat(parts).groupby(level=by or ["bin", "labelled"]).agg({"min": "min", "max": "max"})
