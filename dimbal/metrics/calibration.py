"""Turns raw log-odds into probabilities that match how often each class occurs."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from dimbal.engine import compute, task
from dimbal.kernels.scores import piecewise_linear
from dimbal.metrics.context import MetricContext
from dimbal.metrics.histogram import Histogram, log_odds_of
from dimbal.statistics.sample import evenly_spaced
from dimbal.table.block import Block
from dimbal.table.table import Table

_BINS_PER_UNIT = 1024  # of asinh(log-odds), so bins are narrow near 0 and few in the tails
LEAST_SLOPE = 0.01  # added to every curve, so that it rises even where the fit is flat
_MOST_SEGMENTS = 16
_RISE_PENALTY = 0.25  # a prior of about 2 log-odds for the rise of one segment
_MOST_NEWTON_STEPS = 200
_SAMPLED_SCORES, _FEWEST_SAMPLED_ROWS, _MOST_SAMPLED_ROWS = 2**22, 400, 2**16  # The rows are of each class.
_MOST_SHIFTS = 20


@dataclass(frozen=True)
class Curve:
    """A piecewise linear map from raw to calibrated log-odds. Without knots it changes nothing."""

    knots: tuple[float, ...] = ()
    heights: tuple[float, ...] = ()

    def __call__(self, raw: np.ndarray) -> np.ndarray:
        if not self.knots:
            return raw
        return piecewise_linear(raw, np.array(self.knots), np.array(self.heights), LEAST_SLOPE)


@dataclass(frozen=True)
class Calibration:
    positive: int
    curves: tuple[Curve, ...]  # one for each column of log-odds

    @staticmethod
    def identity(n_classes: int, positive: int) -> Calibration:
        return Calibration(positive, (Curve(),) * len(MetricContext(positive).scored_classes(n_classes)))

    def probabilities(self, log_odds: np.ndarray) -> np.ndarray:
        """(rows, classes), in class order."""
        if len(self.curves) > 1:
            shares = np.column_stack([self.against_rest(log_odds[:, i], i) for i in range(len(self.curves))])
            return shares / shares.sum(axis=1, keepdims=True)
        odds_against = _odds_against(self.curves[0](log_odds[:, 0]))
        score = 1 / (1 + odds_against)
        both = np.empty((len(score), 2))
        both[:, self.positive] = score
        both[:, 1 - self.positive] = score * odds_against  # `1 - score` would round small values to 0.
        return both

    def against_rest(self, raw: np.ndarray, label: int) -> np.ndarray:
        """One scored class's probability from its own log-odds, before several classes are normalised."""
        return _sigmoid(self.curves[label if len(self.curves) > 1 else 0](raw))

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @staticmethod
    def from_json(saved: dict[str, Any]) -> Calibration:
        curves = tuple(Curve(tuple(curve["knots"]), tuple(curve["heights"])) for curve in saved["curves"])
        return Calibration(saved["positive"], curves)


async def calibrate(scored: Table, context: MetricContext) -> Calibration:
    """Fit each class against the rest, on a fine histogram from one pass."""
    labels = context.scored_classes(len(scored.classes))
    histograms = scored.reduce("calibrate", _histograms, _merge_by_class, labels)
    counts = [(scored.n_rows - rows, rows) for rows in scored.class_counts[labels].tolist()]
    curves = task("calibrate-fit", _fit_all, histograms, counts)
    per_class = min(_SAMPLED_SCORES // len(labels) ** 2, _MOST_SAMPLED_ROWS)
    if len(labels) > 1 and per_class >= min(_FEWEST_SAMPLED_ROWS, scored.class_counts.max()):
        sample = evenly_spaced("calibrate-sample", scored, per_class, all_blocks=True)
        curves = task("calibrate-fit", _shifted_to_match, curves, histograms, sample)
    return Calibration(context.positive, await compute(curves))


def _histograms(block: Block, labels: list[int]) -> list[Histogram]:
    columns = ((label, log_odds_of(block, label)) for label in labels)
    return [Histogram.of(block, label, _bins(raw), raw) for label, raw in columns]


def _bins(raw: np.ndarray) -> np.ndarray:
    return np.floor(np.arcsinh(raw) * _BINS_PER_UNIT).astype(np.int64)


def _merge_by_class(parts: list[list[Histogram]]) -> list[Histogram]:
    return [Histogram.merge(of_class) for of_class in zip(*parts, strict=True)]


def _fit_all(histograms: list[Histogram], counts: list[tuple[int, int]]) -> tuple[Curve, ...]:
    return tuple(map(_fit, histograms, counts))


def _shifted_to_match(
    curves: tuple[Curve, ...], histograms: list[Histogram], sample: Block
) -> tuple[Curve, ...]:
    """Normalising moves a class's mean probability off its share of the rows. Shifts move it back."""
    totals = np.array([histogram.sums[1].sum() for histogram in histograms])
    sampled = sample.class_weights(len(curves))
    if not sampled.all():
        return curves
    weights = sample.weights * (totals / sampled)[sample.labels]
    against = _odds_against(
        np.column_stack([curve(log_odds_of(sample, i)) for i, curve in enumerate(curves)])
    )
    factors = np.ones(len(curves))  # of each class's odds
    for _ in range(_MOST_SHIFTS):
        shares = factors / (factors + against)
        ratios = totals / ((weights / shares.sum(axis=1)) @ shares)
        if np.abs(ratios - 1).max() < 0.005:
            break
        factors *= ratios.clip(0.5, 2)
    shifts = zip(curves, np.log(factors).tolist(), strict=True)
    return tuple(Curve(curve.knots, tuple(h + shift for h in curve.heights)) for curve, shift in shifts)


def _fit(histogram: Histogram, counts: tuple[int, int]) -> Curve:
    """The increasing curve of greatest likelihood. Its mean is the observed rate: the intercept is free."""
    sides = histogram.sums[:2]
    totals = sides.sum(axis=1)
    if not totals.all():  # There are no positives, or no negatives: count half a row for them.
        negatives, positives = np.where(totals > 0, counts, 0) + 0.5
        return Curve((0.0,), (float(np.log(positives / negatives)),))
    raw = histogram.sums[2] / histogram.weights
    # Rescale the weights so that the rarer side sums to its row count, whatever their unit.
    n_rarer = min(counts)
    sides = sides * n_rarer / totals[np.argmin(counts)]
    n_segments = int(np.clip(np.sqrt(n_rarer), 2, _MOST_SEGMENTS))
    quantiles = np.cumsum((histogram.sums[:2] / totals[:, None]).mean(axis=0))
    # Without the 1e-9, a quantile could equal a cumulative share, and rounding would choose the knot.
    inner = np.searchsorted(quantiles, np.arange(1, n_segments) / n_segments + 1e-9)
    knots = np.unique(raw[[0, *inner, -1]])
    design = np.column_stack([np.ones(len(raw)), np.clip((raw[:, None] - knots[:-1]) / np.diff(knots), 0, 1)])
    offset = Curve((0.0,), (0.0,))(raw)
    heights = np.cumsum(_intercept_and_rises(design, offset, *sides))
    return Curve(tuple(knots.tolist()), tuple(heights.tolist()))


def _intercept_and_rises(
    design: np.ndarray, offset: np.ndarray, negatives: np.ndarray, positives: np.ndarray
) -> np.ndarray:
    """Logistic regression by projected Newton steps, with every coefficient but the first at least 0."""
    penalty = np.append(0, np.full(design.shape[1] - 1, _RISE_PENALTY))
    floor = np.where(penalty > 0, 0, -np.inf)
    weights = negatives + positives

    def loss(trial: np.ndarray) -> float:
        fitted = design @ trial + offset
        return weights @ np.logaddexp(0, fitted) - positives @ fitted + penalty @ trial**2 / 2

    best = np.zeros(len(penalty))
    best[0] = np.log(positives.sum() / negatives.sum())
    lowest = loss(best)
    for _ in range(_MOST_NEWTON_STEPS):
        scores = _sigmoid(design @ best + offset)
        gradient = design.T @ (weights * scores - positives) + penalty * best
        hessian = (design.T * (weights * scores * (1 - scores))) @ design + np.diag(penalty)
        step = gradient / np.diag(hessian)
        free = (gradient <= 0) | (best - step > floor)  # The others take a diagonal step to their bound.
        step[free] = np.linalg.solve(hessian[np.ix_(free, free)], gradient[free])
        if np.abs(np.maximum(best - step, floor) - best).max() < 1e-7:
            break
        while (reached := loss(trial := np.maximum(best - step, floor))) > lowest * (1 + 1e-12):
            step /= 2
        best, lowest = trial, reached
    return best


def _odds_against(log_odds: np.ndarray) -> np.ndarray:
    return np.exp(-np.clip(log_odds, -700, 700))


def _sigmoid(log_odds: np.ndarray) -> np.ndarray:
    return 1 / (1 + _odds_against(log_odds))
