"""The first pass: how many rows each frame has, which times they span, and a sample of their keys."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dimbal.engine import Lazy, compute, task, tree_reduce
from dimbal.history.encoding import keys_of, times_of
from dimbal.history.recipe import Recipe
from dimbal.history.shards import ROWS_PER_SAMPLE


@dataclass(frozen=True, eq=False)
class Survey:
    sizes: list[int]  # of each frame
    first: float  # time on the recipe's clock; infinite if there are no rows
    last: float
    times: np.ndarray  # of the sampled rows
    keys: np.ndarray  # of the sampled rows, for each table

    @staticmethod
    def merged(parts: list[Survey]) -> Survey:
        return Survey(
            [size for part in parts for size in part.sizes],
            min(part.first for part in parts),
            max(part.last for part in parts),
            np.concatenate([part.times for part in parts]),
            np.concatenate([part.keys for part in parts], axis=1),
        )


async def survey_frames(
    recipe: Recipe, frames: Sequence[Lazy[pd.DataFrame]], before: float = np.inf, first_number: int = 0
) -> Survey:
    """Rows at the time `before` or later are left out."""
    parts = [
        task("history-survey", _survey, frame, number, recipe, before, is_source=True)
        for number, frame in enumerate(frames, first_number)
    ]
    return await compute(tree_reduce("history-survey", Survey.merged, parts))


def _survey(frame: pd.DataFrame, number: int, recipe: Recipe, before: float) -> Survey:
    times, rng = times_of(frame, recipe), np.random.default_rng(number)
    chosen = rng.integers(len(frame) or 1, size=rng.binomial(len(frame), 1 / ROWS_PER_SAMPLE))
    chosen = chosen[times[chosen] < before]
    sample = frame.take(chosen)
    keys = np.array([keys_of(sample, number, table) for table in recipe.tables])
    wanted = times if before == np.inf else times[times < before]
    return Survey([len(wanted)], wanted.min(initial=np.inf), wanted.max(initial=-np.inf), times[chosen], keys)
