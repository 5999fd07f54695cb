"""Puts one fit's raw scores on the scale of another, by matching their quantiles.

Two fits of one candidate rank rows similarly, but their raw scores can differ widely in level and spread.
A calibration or threshold learnt from the folds' models holds for the refit only on the refit's own scale.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dimbal.engine import Constant, compute, identity, task
from dimbal.kernels.draws import uniform
from dimbal.table.block import Block
from dimbal.table.table import Table

Scoring = Callable[[Block], Block]

_STEP = 0.25  # between band edges, in logits of the rank: most bands are in the tails, like thresholds
_ROWS_IN_A_TAIL = 20
_SAMPLE_STRIDE, _FEWEST_SAMPLED, _MOST_SCORES = 32, 2**15, 2**21
_SAMPLE_SEED, _TIE_SEED = 1, 2


@dataclass(frozen=True)
class Bands:
    """Ranges of rank, from 0 to 1. Tables are weighted to the same class shares, so their ranks compare."""

    edges: np.ndarray  # rising from 0 to 1
    class_shares: np.ndarray

    @staticmethod
    def for_rows(class_counts: np.ndarray) -> Bands:
        steps = max(4, int(np.log(class_counts.sum() / _ROWS_IN_A_TAIL) / _STEP))
        inner = 1 / (1 + np.exp(-_STEP * np.arange(-steps, steps + 1)))
        return Bands(np.r_[0, inner, 1], class_counts / class_counts.sum())

    async def quantiles(
        self, name: str, rows: Table, scorers: Sequence[Scoring] = (identity,), extras: Sequence[str] = ()
    ) -> np.ndarray:
        """(scorers, columns, bands): each band's mean score on a sample. By default the rows are scores.

        `extras` are those that the scorers read.
        """
        counts, n_columns = rows.class_counts, 1 if len(rows.classes) == 2 else len(rows.classes)
        wanted = np.minimum(np.maximum(counts // _SAMPLE_STRIDE, _FEWEST_SAMPLED), _MOST_SCORES / n_columns)
        shares = wanted / n_columns / np.maximum(counts, 1)
        sample = rows.reduce(
            name, _scored_sample, Block.concat, shares, Constant(tuple(scorers)), tuple(extras)
        )
        means = await compute(task(f"{name}-finish", self._mean_scores, sample))
        return means.reshape(len(scorers), n_columns, -1)

    def _mean_scores(self, sample: Block) -> np.ndarray:
        by_class = self.class_shares / np.maximum(sample.class_counts(len(self.class_shares)), 1)
        weights = by_class[sample.labels]
        return np.array([_band_means(scores, weights, self.edges) for scores in sample.to_numpy().T])


@dataclass(frozen=True)
class QuantileMap:
    """A piecewise linear map from one fit's quantiles to another's, for each column of scores."""

    source: np.ndarray
    target: np.ndarray
    edges: np.ndarray

    @staticmethod
    def between(bands: Bands, trained: np.ndarray, held_out: np.ndarray, target: np.ndarray) -> QuantileMap:
        """From a fit's quantiles on its training and held-out rows, to another's on its training rows."""
        source = np.array(list(map(_blend_like_target, trained, held_out, target)))
        return QuantileMap(source, target, bands.edges)

    def __call__(self, block: Block) -> Block:
        columns = zip(block.to_numpy().T, self.source, self.target, strict=True)
        return replace(block, numbers=np.column_stack([self._mapped(block.rows, *one) for one in columns]))

    def _mapped(
        self, rows: np.ndarray, raw: np.ndarray, source: np.ndarray, target: np.ndarray
    ) -> np.ndarray:
        mapped = np.interp(raw, source, target) + (raw - raw.clip(source[0], source[-1]))
        # A tree gives many rows one score. They are spread at random over the ranks that they share.
        for value in np.unique(source[1:][np.diff(source) == 0]):
            tied, bands = np.flatnonzero(raw == value), np.flatnonzero(source == value)
            low, high = self.edges[[bands[0], bands[-1] + 1]]
            ranks = low + (high - low) * uniform(_TIE_SEED, rows[tied])
            mapped[tied] = target[np.searchsorted(self.edges[1:-1], ranks, side="right")]
        return mapped


def _scored_sample(
    block: Block, shares: np.ndarray, scorers: Sequence[Scoring], extras: Sequence[str]
) -> Block:
    """Drawn by row number, so that fits are compared on the same rows wherever they share them."""
    sample = block.only_extras(*extras).take(uniform(_SAMPLE_SEED, block.rows) < shares[block.labels])
    scores = np.hstack([score(sample).to_numpy() for score in scorers])
    return replace(sample.only_extras(), numbers=scores, codes=sample.codes[:, :0].copy())


def _band_means(scores: np.ndarray, weights: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Unlike a single quantile, a mean does not jump across the gap between two well-separated classes."""
    order = np.argsort(scores)
    scores, weights = scores[order], weights[order] / weights.sum()
    ranks, sums = (np.r_[0, np.cumsum(values)] for values in (weights, weights * scores))
    bounds = scores[np.searchsorted(ranks[1:-1], edges)]
    # Clipping makes the mean of equal scores exactly that score.
    return (np.diff(np.interp(edges, ranks, sums)) / np.diff(edges)).clip(bounds[:-1], bounds[1:])


def _blend_like_target(trained: np.ndarray, held_out: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The quantiles that a fit would have on its training rows, if it overfitted as much as the target does.

    A fit on fewer rows overfits more. So this takes the blend of its training and held-out quantiles whose
    upper half correlates best with the target's. Ties go to the blend nearest the training quantiles.
    """
    blends = trained + np.linspace(0, 1, 11)[:, None] * (held_out - trained)
    upper, wanted = (values[..., len(target) // 2 :] for values in (blends, target))
    upper, wanted = (values - values.mean(axis=-1, keepdims=True) for values in (upper, wanted))
    correlation = upper @ wanted / np.maximum(np.linalg.norm(upper, axis=1) * np.linalg.norm(wanted), 1e-300)
    return np.maximum.accumulate(blends[correlation.round(9).argmax()])
