"""What each feature looked like in the training rows. Only summaries leave the workers."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from dimbal.engine import compute, task
from dimbal.prepare.preparation import Preparation
from dimbal.statistics.sample import proportional
from dimbal.table.block import TIME, Block
from dimbal.table.layout import Layout
from dimbal.table.levels import MISSING
from dimbal.table.table import Table

BINS = 10
_FEWEST_ROWS, _MOST_ROWS, _CELLS = 1_000, 20_000, 2_000_000


@dataclass(frozen=True)
class NumericProfile:
    """Shares are of all the rows, so `missing` and `shares` add up to 1."""

    missing: float
    edges: list[float]  # between the bins, each halfway between two values; a constant has none
    shares: list[float]  # of each bin
    sizes: list[float]  # the `size_quantiles`
    sequential: bool  # whether consecutive rows have similar values, as with a counter or a clock


@dataclass(frozen=True)
class CategoryProfile:
    """Shares are of all the rows, so `missing`, `unknown` and `shares` add up to 1."""

    missing: float
    unknown: float  # levels that the model does not know
    shares: list[float]  # of each level that the model knows, in its order


@dataclass(frozen=True)
class Profile:
    rows: int  # in the sample
    numeric: list[NumericProfile]  # in the order of the model's features
    categorical: list[CategoryProfile]

    @staticmethod
    async def of(train: Table, layout: Layout, preparation: Preparation) -> Profile:
        size = min(max(_CELLS // layout.width, _FEWEST_ROWS), _MOST_ROWS)
        sample = proportional("publish-profile", train, size)
        return await compute(task("publish-profile", _summarise, sample, preparation.known_codes))

    @staticmethod
    def from_json(stored: dict[str, Any]) -> Profile:
        return Profile(
            stored["rows"],
            [NumericProfile(**column) for column in stored["numeric"]],
            [CategoryProfile(**column) for column in stored["categorical"]],
        )


def size_quantiles(values: np.ndarray) -> list[float]:
    """The 5, 25, 50, 75 and 95% quantiles of the non-zero absolute values, to three digits."""
    sizes = np.abs(values[np.abs(values) > 0])
    if not len(sizes):
        return []
    return [float(f"{point:.3g}") for point in np.quantile(sizes, [0.05, 0.25, 0.5, 0.75, 0.95])]


def _summarise(sample: Block, levels: tuple[np.ndarray, ...]) -> Profile:
    if TIME in sample.extras:
        sample = sample.take(np.argsort(sample.extras[TIME], kind="stable"))
    return Profile(
        len(sample),
        [_numeric_profile(column.astype(np.float64)) for column in sample.to_numpy().T],
        [_category_profile(codes, kept) for codes, kept in zip(sample.codes.T, levels, strict=True)],
    )


def _numeric_profile(column: np.ndarray) -> NumericProfile:
    present = column[~np.isnan(column)]
    values, ranks, counts = np.unique(present, return_inverse=True, return_counts=True)
    # A value that fills several bins, such as a flag's 0, gets an edge on each side and so its own bin.
    at = np.searchsorted(np.cumsum(counts), np.arange(1, BINS) * len(present) / BINS)
    below = np.unique([*at, *(at[1:][np.diff(at) == 0] - 1)])
    below = below[(below >= 0) & (below < len(values) - 1)]
    edges = values[below] / 2 + values[below + 1] / 2
    return NumericProfile(
        missing=1 - len(present) / len(column),
        edges=edges.tolist(),
        shares=(
            np.bincount(np.searchsorted(edges, present), minlength=len(edges) + 1) / len(column)
        ).tolist(),
        sizes=size_quantiles(present),
        # In a random order, the mean squared step is twice the variance.
        sequential=bool(len(values) > 1 and np.mean(np.diff(ranks) ** 2) < ranks.var()),
    )


def _category_profile(codes: np.ndarray, kept: np.ndarray) -> CategoryProfile:
    counts = np.bincount(codes, minlength=kept.max(initial=MISSING) + 1)
    known = counts[kept[kept != MISSING]]
    unknown = len(codes) - counts[MISSING] - known.sum()
    return CategoryProfile(
        float(counts[MISSING] / len(codes)), float(unknown / len(codes)), (known / len(codes)).tolist()
    )
