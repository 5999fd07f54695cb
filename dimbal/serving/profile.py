"""What each feature looked like in the training rows. Only summaries leave the workers."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from typing import Any, TypeVar

import numpy as np

from dimbal.engine import Constant, compute, task
from dimbal.metrics.calibration import Calibration
from dimbal.prepare.preparation import Preparation
from dimbal.statistics.sample import proportional
from dimbal.statistics.stability import stability_index
from dimbal.table.block import DAY, TIME, Block
from dimbal.table.layout import Layout
from dimbal.table.levels import MISSING
from dimbal.table.table import Table
from dimbal.training.scorer import Scorer

BINS = 10
_FEWEST_ROWS, _MOST_ROWS, _CELLS = 1_000, 20_000, 2_000_000
_MOST_LEVELS_APART, _LEAST_SHARE_APART = 20, 0.005


@dataclass(frozen=True)
class NumericProfile:
    """Shares are of all the rows, so `missing` and `shares` add up to 1."""

    missing: float
    edges: list[float]  # between the bins, each halfway between two values; a constant has none
    shares: list[float]  # of each bin
    sizes: list[float]  # the `size_quantiles`
    sequential: bool  # whether consecutive rows have similar values, as with a counter or a clock
    by_weekday: float = 0.0  # the highest stability index of one weekday's rows
    by_day: float = 0.0  # the index that a tenth of the days exceeded, less what chance gives on average

    @property
    def expected(self) -> np.ndarray:
        """The share of each bin of `bins_of`."""
        return np.array([*self.shares, self.missing])

    def bins_of(self, values: np.ndarray) -> np.ndarray:
        values = np.ascontiguousarray(values, np.float64)
        bins = np.less.outer(self.edges, values).sum(axis=0, dtype=np.uint8)  # faster than a search
        return np.where(np.isnan(values), np.uint8(len(self.shares)), bins)


@dataclass(frozen=True)
class CategoryProfile:
    """Shares are of all the rows, so `missing`, `unknown` and `shares` add up to 1."""

    missing: float
    unknown: float  # levels that the model does not know
    shares: list[float]  # of each level that the model knows, in its order
    by_weekday: float = 0.0
    by_day: float = 0.0

    @property
    def expected(self) -> np.ndarray:
        """The shares of the commonest levels, of the rare and unknown ones together, and of the missing."""
        apart = np.take(self.shares, self._apart)
        return np.array([*apart, max(1 - apart.sum() - self.missing, 0), self.missing])

    def bins_of(self, codes: np.ndarray, known: np.ndarray) -> np.ndarray:
        """`known` is the column's entry in the preparation's `known_codes`."""
        apart = known[known != MISSING][self._apart]
        bins = np.full(max(codes.max(initial=0), apart.max(initial=0)) + 2, len(apart))  # Unknown is last.
        bins[apart], bins[MISSING] = np.arange(len(apart)), len(apart) + 1
        return bins[codes]

    @property
    def _apart(self) -> np.ndarray:
        commonest = np.argsort(np.negative(self.shares), kind="stable")[:_MOST_LEVELS_APART]
        return commonest[np.take(self.shares, commonest) >= _LEAST_SHARE_APART]


P = TypeVar("P", NumericProfile, CategoryProfile)


@dataclass(frozen=True)
class Profile:
    rows: int  # in the sample
    numeric: list[NumericProfile]  # in the order of the model's features
    categorical: list[CategoryProfile]

    @staticmethod
    async def of(train: Table, layout: Layout, preparation: Preparation) -> Profile:
        sample = proportional("publish-profile", train, _sample_size(layout))
        return await compute(task("publish-profile", _summarise, sample, preparation.known_codes))

    @staticmethod
    def from_json(stored: dict[str, Any]) -> Profile:
        return Profile(
            stored["rows"],
            [NumericProfile(**column) for column in stored["numeric"]],
            [CategoryProfile(**column) for column in stored["categorical"]],
        )


async def score_profile(
    rows: Table, layout: Layout, scorer: Scorer, calibration: Calibration
) -> dict[str, Any]:
    """The profile of these rows' calibrated scores, as JSON."""
    sample = proportional("publish-profile", rows, _sample_size(layout))
    return await compute(task("publish-profile", _summarise_scores, sample, Constant(scorer), calibration))


def size_quantiles(values: np.ndarray) -> list[float]:
    """The 5, 25, 50, 75 and 95% quantiles of the non-zero absolute values, to three digits."""
    sizes = np.abs(values[np.abs(values) > 0])
    if not len(sizes):
        return []
    return [float(f"{point:.3g}") for point in np.quantile(sizes, [0.05, 0.25, 0.5, 0.75, 0.95])]


def _sample_size(layout: Layout) -> int:
    return min(max(_CELLS // layout.width, _FEWEST_ROWS), _MOST_ROWS)


def _summarise_scores(sample: Block, scorer: Scorer, calibration: Calibration) -> dict[str, Any]:
    scores = calibration.probabilities(scorer.log_odds(sample))[:, calibration.positive]
    return {"rows": len(sample), "profile": asdict(_numeric_profile(scores, sample.extras.get(DAY)))}


def _summarise(sample: Block, levels: tuple[np.ndarray, ...]) -> Profile:
    if TIME in sample.extras:
        sample = sample.take(np.argsort(sample.extras[TIME], kind="stable"))
    days = sample.extras.get(DAY)
    return Profile(
        len(sample),
        [_numeric_profile(column.astype(np.float64), days) for column in sample.to_numpy().T],
        [_category_profile(codes, kept, days) for codes, kept in zip(sample.codes.T, levels, strict=True)],
    )


def _numeric_profile(column: np.ndarray, days: np.ndarray | None) -> NumericProfile:
    present = column[~np.isnan(column)]
    values, ranks, counts = np.unique(present, return_inverse=True, return_counts=True)
    # A value that fills several bins, such as a flag's 0, gets an edge on each side and so its own bin.
    at = np.searchsorted(np.cumsum(counts), np.arange(1, BINS) * len(present) / BINS)
    below = np.unique([*at, *(at[1:][np.diff(at) == 0] - 1)])
    below = below[(below >= 0) & (below < len(values) - 1)]
    edges = values[below] / 2 + values[below + 1] / 2
    profile = NumericProfile(
        missing=1 - len(present) / len(column),
        edges=edges.tolist(),
        shares=(
            np.bincount(np.searchsorted(edges, present), minlength=len(edges) + 1) / len(column)
        ).tolist(),
        sizes=size_quantiles(present),
        # In a random order, the mean squared step is twice the variance.
        sequential=bool(len(values) > 1 and np.mean(np.diff(ranks) ** 2) < ranks.var()),
    )
    return profile if days is None else _with_variation(profile, profile.bins_of(column), days)


def _category_profile(codes: np.ndarray, kept: np.ndarray, days: np.ndarray | None) -> CategoryProfile:
    counts = np.bincount(codes, minlength=kept.max(initial=MISSING) + 1)
    known = counts[kept[kept != MISSING]]
    unknown = len(codes) - counts[MISSING] - known.sum()
    profile = CategoryProfile(
        float(counts[MISSING] / len(codes)), float(unknown / len(codes)), (known / len(codes)).tolist()
    )
    return profile if days is None else _with_variation(profile, profile.bins_of(codes, kept), days)


def _with_variation(profile: P, bins: np.ndarray, days: np.ndarray) -> P:
    n_bins = len(expected := profile.expected)

    def counted_by(keys: np.ndarray) -> np.ndarray:
        cells = np.unique(keys, return_inverse=True)[1] * n_bins + bins
        return np.bincount(cells, minlength=(cells.max() // n_bins + 1) * n_bins).reshape(-1, n_bins)

    of_days = counted_by(days)
    excess = stability_index(expected, of_days) - (np.count_nonzero(expected) - 1) / of_days.sum(axis=1)
    by_weekday = float(stability_index(expected, counted_by(days % 7)).max())
    return replace(profile, by_weekday=by_weekday, by_day=max(float(np.quantile(excess, 0.9)), 0.0))
