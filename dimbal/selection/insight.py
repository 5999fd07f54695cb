"""What the report shows of the rows themselves: summaries of a sample. No row leaves the workers."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dimbal.engine import Constant, Lazy, compute, task
from dimbal.prepare.preparation import Preparation
from dimbal.statistics.sample import evenly_spaced
from dimbal.table.block import Block
from dimbal.table.layout import Layout
from dimbal.table.table import Table
from dimbal.training.scorer import Scorer

_CELLS, _QUANTILES = 32, 256
_PICTURE_ROWS, _MOST_CLASSES_DRAWN, _MOST_COLUMNS_DRAWN = 6_000, 6, 200
_FEWEST_INFLUENCE_ROWS, _MOST_INFLUENCE_ROWS, _INFLUENCE_CELLS = 50, 1_000, 10**8
_PICTURE, _INFLUENCE = "resample-picture", "publish-influence"


@dataclass(frozen=True, eq=False)
class DensityGrid:
    """Counts rows in the cells of one plane, before and after resampling."""

    plane: _Plane
    before: dict[str, Any]

    @staticmethod
    async def of(rows: Table, preparation: Preparation) -> DensityGrid:
        preparation = replace(preparation, encoded={})  # These rows' own labels are in the encoding.
        by_size = np.argsort(rows.class_counts, kind="stable").tolist()
        drawn = [*by_size[:-1][: _MOST_CLASSES_DRAWN - 1], by_size[-1]]
        sample = _sample(_PICTURE, rows, _PICTURE_ROWS)
        plane = task(_PICTURE, _Plane.fit, sample, preparation, drawn)
        results: list[Any] = await compute([plane, task(_PICTURE, _Plane.cells, plane, sample)])
        return DensityGrid(results[0], _with_counts(results[1], rows))

    async def draw(self, resampled: Table) -> dict[str, Any]:
        """`before` and `after` each hold every class's row count, and the `cells` of the classes drawn."""
        cells = await compute(task(_PICTURE, self.plane.cells, _sample(_PICTURE, resampled, _PICTURE_ROWS)))
        return {"before": self.before, "after": _with_counts(cells, resampled)}


@dataclass(frozen=True, eq=False)
class _Plane:
    """One axis runs from the commonest class's centre to the rarest's, and the other is the leading
    principal axis at right angles to it. Every class has equal weight.

    Each column is replaced by its rank, because a few long tails would squeeze most rows into one corner.
    """

    preparation: Preparation
    drawn: list[int]  # classes, from the rarest to the commonest
    quantiles: np.ndarray  # (_QUANTILES, columns)
    axes: np.ndarray  # (columns, 2)
    bounds: np.ndarray  # (2, 2): low and high on each axis

    @staticmethod
    def fit(sample: Block, preparation: Preparation, drawn: list[int]) -> _Plane:
        matrix = _matrix(sample, preparation)
        weights = 1 / np.bincount(sample.labels)[sample.labels]
        quantiles = np.quantile(matrix, np.linspace(0, 1, _QUANTILES), axis=0)
        ranks = _ranks(matrix, quantiles)
        centred = ranks - np.average(ranks, axis=0, weights=weights)
        across = weights * ((sample.labels == drawn[0]) * 1 - (sample.labels == drawn[-1])) @ centred
        across /= np.linalg.norm(across) or 1
        rest = centred - np.outer(centred @ across, across)
        axes = np.column_stack([across, np.linalg.eigh((rest.T * weights) @ rest)[1][:, -1]])
        low, high = np.quantile(ranks @ axes, [0.005, 0.995], axis=0)
        margin = np.maximum((high - low) / 20, 1e-9 * (1 + np.abs(high)))
        return _Plane(preparation, drawn, quantiles, axes, np.column_stack([low - margin, high + margin]))

    def cells(self, sample: Block) -> dict[int, list[list[int]]]:
        """For each class, a grid of row counts: the first index runs along the first axis."""
        points = (_ranks(_matrix(sample, self.preparation), self.quantiles) @ self.axes).clip(*self.bounds.T)
        grids = {}
        for label in self.drawn:
            x, y = points[sample.labels == label].T
            grids[label] = np.histogram2d(x, y, _CELLS, self.bounds)[0].astype(int).tolist()
        return grids


async def influence(rows: Table, scorer: Scorer, layout: Layout) -> list[dict[str, Any]]:
    """How far shuffling each feature moves the raw scores, on average. The largest comes first."""
    names = [*layout.numeric, *layout.levels]
    # The sample is scored once for each feature, so the work grows with the square of their number.
    size = min(max(_INFLUENCE_CELLS // len(names) ** 2, _FEWEST_INFLUENCE_ROWS), _MOST_INFLUENCE_ROWS)
    shifts = await compute(task(_INFLUENCE, _shifts, _sample(_INFLUENCE, rows, size), Constant(scorer)))
    ranked = sorted(zip(names, shifts, strict=True), key=lambda pair: -pair[1])
    return [{"feature": name, "influence": shift} for name, shift in ranked]


def _sample(name: str, rows: Table, size: int) -> Lazy[Block]:
    return evenly_spaced(name, rows, max(1, size // len(rows.classes)))


def _with_counts(cells: dict[int, Any], rows: Table) -> dict[str, Any]:
    labels = list(map(str, rows.classes))
    return {
        "rows": dict(zip(labels, rows.class_counts.tolist(), strict=True)),
        "cells": {labels[label]: grid for label, grid in cells.items()},
    }


def _matrix(sample: Block, preparation: Preparation) -> np.ndarray:
    return preparation.design.matrix(preparation.apply(sample))[:, :_MOST_COLUMNS_DRAWN].astype(np.float64)


def _ranks(matrix: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    """Equal values share the middle of their ranks."""
    ranks = np.empty_like(matrix)
    for column, (values, known) in enumerate(zip(matrix.T, quantiles.T, strict=True)):
        ranks[:, column] = (known.searchsorted(values, "left") + known.searchsorted(values, "right")) / 2
    return ranks


def _shifts(sample: Block, scorer: Scorer) -> list[float]:
    before, order = scorer.scored(sample).to_numpy(), np.random.default_rng(0).permutation(len(sample))
    shifts = []
    for part, values in {"numbers": sample.to_numpy(), "codes": sample.codes}.items():
        for column in range(values.shape[1]):
            shuffled: Any = values.copy()
            shuffled[:, column] = shuffled[order, column]
            after = scorer.scored(replace(sample, **{part: shuffled})).to_numpy()
            shifts.append(float(np.abs(after - before).mean()))
    return shifts
