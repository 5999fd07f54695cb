"""Logistic regression, solved on a sample, then on a subset of the blocks, then on all rows.

Each stage starts from the last one's solution, so it needs only a Newton step or two.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from dimbal.engine import compute, in_step, task
from dimbal.events import note
from dimbal.kernels.draws import uniform
from dimbal.kernels.logistic import derivatives
from dimbal.models.base import Model, Training, Unscaled, slices
from dimbal.models.descent import Descent
from dimbal.models.linear import Linear
from dimbal.models.scores import n_outputs, prior_margins
from dimbal.parameters import Count, Positive
from dimbal.statistics.moments import Moments
from dimbal.statistics.weights import reweighted
from dimbal.table.block import WEIGHT, Block
from dimbal.table.design import Design
from dimbal.table.table import Table

_NEWTON_LIMIT = 256  # coefficients; beyond this, a Hessian costs more than the passes that it saves
_SAMPLE_CELLS = 2**20
_ONE_BLOCK_SAMPLES = 8  # a table of one block is solved in one task, if it is at most this many samples large
_WARM_START_TOL = 1e-2
_BLOCK_STRIDE = 8
_FEWEST_ROWS_FOR_SUBSET = 1_000_000
_SUBSET_TOL, _SUBSET_PASSES = 3e-2, 6
_COSTLY_CELLS = 64_000_000  # below this, passes are cheap and the tolerance tightens
_FEWEST_CELLS_A_ROW = 32
_HESSIAN_ROWS_PER_COEFFICIENT = 150, 2000  # fewest and most
_CHEAP_HESSIAN = 32  # coefficients; with so few, a Hessian of every row costs only a few passes
_PASSES_TO_DOUBLE_THE_HESSIAN = 12


class Logistic(Model):
    """L2-penalised logistic regression, multinomial for more than two classes.

    Parameters
    ----------
    C : float
        The inverse strength of the penalty, as in scikit-learn: less shrinks the coefficients more.
    tol : float
        Training ends with a step that is expected to lower the loss by less than this share. It is
        tightened below 2 million rows, or 64 million values, where passes are cheap.
    max_iter : int
        The most passes over the rows.
    """

    kind: ClassVar[str] = "logistic"

    C: Positive = 1.0
    tol: Positive = 1e-3
    max_iter: Count = 1000

    async def train(self, training: Training) -> Linear:
        rows, design = training.rows, training.design
        is_small = _sample_sizes(rows, design).sum() == rows.n_rows
        subset = rows if is_small else _block_subset(rows)
        shares = _sample_sizes(subset, design) / np.maximum(subset.class_counts, 1)
        sample = subset.reduce("train-sample", _sample, Block.concat, shares, each=list(subset.first_ranks))
        cells = max(rows.n_rows, 1) * max(design.width, _FEWEST_CELLS_A_ROW)
        tol = self.tol * min(1.0, cells / _COSTLY_CELLS) ** 1.5
        arguments = self, design, len(rows.classes), tol if is_small else None
        problem, descent = await compute(task("train-start", _start, sample, *arguments))
        on_rows = problem
        if training.unscaled:
            on_rows, rows = problem.for_unscaled(training.unscaled), training.unscaled.rows
        if subset is not training.rows:
            rough = descent.restarted(_SUBSET_TOL, _SUBSET_PASSES)
            async with in_step("logistic-warm-start"):  # Fits then share more of their full passes.
                descent = await on_rows.descend(rough, _block_subset(rows))
        if not is_small:
            descent = await on_rows.descend(descent.restarted(tol, self.max_iter), rows)
        if not descent.converged:
            note(f"logistic stopped short of its optimum after {self.max_iter} passes. Raise max_iter.")
        return replace(problem.fitted(descent.point), n_passes=descent.evaluations)

    load = Linear.from_files


@dataclass(frozen=True)
class _Problem:
    """The penalised loss on standardised columns. Its optimum is the same, and easier to reach."""

    design: Design
    centre: np.ndarray
    scale: np.ndarray
    penalty: np.ndarray  # for each coefficient, flat
    fill: np.ndarray

    def for_unscaled(self, unscaled: Unscaled) -> _Problem:
        """The same problem, measured on rows whose numbers are not yet scaled."""
        one_hot = 0, self.design.width - self.design.n_numeric
        shift, spread = np.pad(unscaled.centre, one_hot), np.pad(unscaled.spread, one_hot, constant_values=1)
        centre, scale = shift + self.centre * spread, self.scale / spread
        return replace(self, centre=centre, scale=scale, fill=unscaled.fill)

    def hessian_share(self, descent: Descent, n_rows: int) -> float:
        size = len(self.penalty)
        if size > _NEWTON_LIMIT:
            return 0.0
        fewest, most = _HESSIAN_ROWS_PER_COEFFICIENT
        share = size * float(np.clip(n_rows / size**2, fewest, most)) / max(n_rows, 1)
        doublings = min(descent.evaluations // _PASSES_TO_DOUBLE_THE_HESSIAN, _NEWTON_LIMIT)  # Stays finite.
        # A poor sample slows the descent. So do outliers, and a wide Hessian of every row is costly.
        if doublings or descent.rejected_steps > 2:
            share = max(share, _CHEAP_HESSIAN * 2**doublings / size)
        return min(1.0, share)

    async def descend(self, descent: Descent, rows: Table) -> Descent:
        while not descent.done:
            share = self.hessian_share(descent, rows.n_rows)
            parts = rows.reduce("train-logistic", _loss_and_derivatives, _add, self, descent.point, share)
            self.advance(descent, *await compute(parts))
        return descent

    def advance(self, descent: Descent, loss: float, gradient: np.ndarray, hessian: Any) -> None:
        penalty_gradient = self.penalty * descent.point
        curvature = hessian + np.diag(self.penalty) if np.ndim(hessian) else None
        penalty = penalty_gradient @ descent.point / 2
        descent.update(loss + penalty, gradient.ravel() + penalty_gradient, curvature)

    def fitted(self, point: np.ndarray) -> Linear:
        coefficients = point.reshape(-1, len(self.scale) + 1)
        coef = coefficients[:, :-1] * self.scale
        return Linear(coef, coefficients[:, -1] - coef @ self.centre, self.design)


def _block_subset(rows: Table) -> Table:
    """Every eighth block, weighted up to each class's total, or all blocks if a class would be too scarce.

    Every fold chooses the same blocks, so the others are not read at all.
    """
    counts = rows.class_counts
    is_spaced = np.arange(len(rows.blocks)) % _BLOCK_STRIDE == _BLOCK_STRIDE // 2
    chosen = np.flatnonzero(is_spaced | (rows.counts * _BLOCK_STRIDE > counts).any(axis=1)).tolist()
    subset = replace(rows, blocks=[rows.blocks[i] for i in chosen], counts=rows.counts[chosen])
    if rows.n_rows < _FEWEST_ROWS_FOR_SUBSET or (subset.class_counts * 3 * _BLOCK_STRIDE < counts).any():
        return rows
    return subset.map(reweighted, counts / np.maximum(subset.class_counts, 1))


def _sample_sizes(rows: Table, design: Design) -> np.ndarray:
    """How many rows of each class the warm start gets: all of a small table, else equal numbers."""
    counts, budget = rows.class_counts, max(1024, _SAMPLE_CELLS // max(design.width, 16))
    if rows.n_rows <= budget * (_ONE_BLOCK_SAMPLES if len(rows.blocks) == 1 else 1):
        return counts
    smaller = np.cumsum(np.sort(counts)) - np.sort(counts)
    return np.minimum(counts, ((budget - smaller) // np.arange(len(counts), 0, -1)).max())


def _sample(block: Block, first_ranks: np.ndarray, shares: np.ndarray) -> Block:
    block = block.only_extras(WEIGHT)
    if (shares[shares > 0] == 1).all():
        return block
    positions = np.arange(len(block)) + first_ranks.sum()
    sample = block.take(uniform(0, positions) < shares[block.labels])
    return reweighted(sample, 1 / np.where(shares > 0, shares, 1))


def _start(
    sample: Block, model: Logistic, design: Design, n_classes: int, final_tol: float | None
) -> tuple[_Problem, Descent]:
    """Solve the sample: roughly, unless it is the whole table and so has a `final_tol`."""
    sample = replace(sample, numbers=design.matrix(sample))
    totals = sample.class_weights(n_classes)
    curvature = max(float(totals @ (1 - totals / max(totals.sum(), 1e-200))) / len(totals), 1e-12)
    moments = Moments.of(sample)
    scale = (np.where(moments.std > 0, moments.std, 1) ** 2 + 1 / (model.C * curvature)) ** -0.5
    outputs = n_outputs(len(totals))
    penalty = np.tile(np.append(scale**2 / model.C, 0), outputs)
    problem = _Problem(design, moments.mean, scale, penalty, moments.mean)
    start = np.column_stack([np.zeros((outputs, design.width)), prior_margins(totals)]).ravel()
    # A column that is nearly always zero moves its few rows by far more than its deviation.
    jump = moments.std**2 / np.maximum(abs(sample.to_numpy() - moments.mean).mean(axis=0), 1e-200)
    reach = np.tile(np.append(np.maximum(jump * scale, 1), 1), outputs)
    descent = Descent(start, reach, curvature, final_tol or _WARM_START_TOL, model.max_iter)
    encoded = replace(problem, design=Design(design.width))
    while not descent.done and (final_tol or len(start) <= _NEWTON_LIMIT):
        share = problem.hessian_share(descent, len(sample))
        problem.advance(descent, *_loss_and_derivatives(sample, encoded, descent.point, share))
    return problem, descent


def _loss_and_derivatives(
    block: Block, problem: _Problem, point: np.ndarray, hessian_share: float
) -> tuple[Any, ...]:
    design, coefficients = problem.design, point.reshape(-1, len(problem.scale) + 1)
    at = problem.fill, problem.centre, problem.scale, coefficients, hessian_share
    sums = []
    # Several outputs each have a margin, a probability and an error, which should stay in the cache.
    for part in slices(block, design.n_numeric + len(design.levels) + 1 + 16 * (len(coefficients) - 1)):
        one_hot = design.one_hot(part) if design.levels else None
        matrix, rows = part.row_view()
        sums.append(derivatives(matrix, rows, part.labels, part.weights, *at, one_hot))
    return _add(sums)


def _add(parts: list[tuple[Any, ...]]) -> tuple[Any, ...]:
    return tuple(map(sum, zip(*parts, strict=True)))
