"""A linear classifier trained by scikit-learn's averaged stochastic gradient descent."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import numpy as np

from dimbal.kernels.columns import rescaled
from dimbal.models.base import Fitted, Training, slices
from dimbal.models.linear import Linear
from dimbal.models.scores import class_losses, n_outputs
from dimbal.models.streaming import Learner, Streamed
from dimbal.parameters import Count, NotNegative, Positive, Share
from dimbal.statistics.moments import Moments
from dimbal.table.block import WEIGHT, Block
from dimbal.table.design import Design

_ROWS_FOR_LOSS = 16384
_FEWEST_STEPS = 4096
_CENTRED_ROUNDING = 1e-13  # the spread that a scaler leaves in a column that is constant but for rounding


class SGD(Streamed):
    """Minimises log loss by `partial_fit`. With more than two classes, each is fitted against the rest.

    Parameters
    ----------
    penalty : {"l2", "l1", "elasticnet"}
        The kind of penalty on the coefficients. It applies to standardised columns.
    alpha : float
        The strength of the penalty.
    l1_ratio : float
        The share of L1 in the ``"elasticnet"`` penalty.
    learning_rate : {"invscaling", "constant"}
        The size of step ``t`` is ``eta0 / t**power_t`` or, with ``"constant"``, ``eta0``.
    eta0 : float
        The size of the first step.
    power_t : float
        How fast the steps shrink under ``"invscaling"``.
    average : bool
        Whether the coefficients are averaged over the steps.
    max_iter : int
        The most epochs.
    """

    kind: ClassVar[str] = "sgd"

    penalty: Literal["l2", "l1", "elasticnet"] = "l2"
    alpha: NotNegative = 1e-5
    l1_ratio: Share = 0.15
    learning_rate: Literal["constant", "invscaling"] = "invscaling"
    eta0: Positive = 0.1
    power_t: NotNegative = 0.25
    average: bool = True
    max_iter: Count = 10
    n_iter_no_change: Count = 2

    async def train(self, training: Training) -> Fitted:
        learner = _SGDLearner(self, training.design, len(training.rows.classes))
        return await self._stream(learner, self.max_iter, training)

    load = Linear.from_files


@dataclass
class _SGDLearner(Learner[Fitted]):
    """One step size cannot suit columns of different sizes, so numbers are standardised here too."""

    model: SGD
    design: Design
    n_classes: int
    estimator: Any = None

    def learn(self, block: Block, seed: int, threads: int) -> float:
        if self.estimator is None:
            self._initialise(block)
        for part in slices(_split_heavy_rows(block, seed), self.design.width):
            if part.weights.any():
                numbers = rescaled(part.to_numpy(), self.centre, self.centre, self.scale)
                # In float32 the running average drifts over millions of rows.
                matrix = self.design.matrix(replace(part, numbers=numbers)).astype(np.float64, copy=False)
                self.estimator.partial_fit(matrix, part.labels, range(self.n_classes), part.weights)
        sample = block.take(slice(_ROWS_FOR_LOSS))
        loss, weight = class_losses(self.result().log_odds(sample), sample, self.n_classes).sum(axis=1)
        return loss / (weight or 1) * block.weights.sum()

    def result(self) -> Linear:
        coef, n_numeric = self.estimator.coef_.copy(), self.design.n_numeric
        coef[:, :n_numeric] *= self.scale
        intercept = self.estimator.intercept_ - coef[:, :n_numeric] @ self.centre
        return Linear(coef, intercept, self.design, softmax=False)

    def _initialise(self, block: Block) -> None:
        from sklearn.linear_model import SGDClassifier

        names = "penalty", "alpha", "l1_ratio", "learning_rate", "eta0", "power_t"
        settings = {name: getattr(self.model, name) for name in names}
        # The first steps are far from the optimum, and would hold the average back for epochs.
        settings["average"] = self.model.average and max(len(block), _FEWEST_STEPS) // 2
        self.estimator = SGDClassifier(
            "log_loss", max_iter=1, tol=None, shuffle=False, random_state=0, **settings
        )
        # From zero, a rare class's intercept takes epochs to fall, while noise fills the coefficients.
        # Only `fit` accepts an initial intercept, so it is given one almost weightless row of each class.
        totals = np.bincount(block.labels, block.weights / block.weights.mean(), self.n_classes) + 0.5
        start = np.log(totals / (totals.sum() - totals))[-n_outputs(self.n_classes) :]
        blank, classes = np.zeros((self.n_classes, self.design.width)), np.arange(self.n_classes)
        self.estimator.fit(blank, classes, intercept_init=start, sample_weight=np.full(len(classes), 1e-12))
        moments = Moments.of(block)
        self.centre, self.scale = moments.mean, 1 / np.where(moments.std > _CENTRED_ROUNDING, moments.std, 1)


def _split_heavy_rows(block: Block, seed: int) -> Block:
    """Replace a row of large weight by several light copies, since one long step undoes many short ones.

    A small block is also repeated, to give enough steps.
    """
    weights = block.weights / block.weights.mean()
    copies = np.ceil(weights - 1e-9).astype(int)
    block = block.with_extras(**{WEIGHT: weights / np.maximum(copies, 1)})
    copies *= -(-_FEWEST_STEPS // len(block))
    if (copies == 1).all():
        return block
    return block.take(np.random.default_rng(seed).permutation(np.repeat(np.arange(len(block)), copies)))
