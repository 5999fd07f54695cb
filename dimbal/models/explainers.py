"""Divides a model's raw score exactly among the columns of `Design.matrix`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from dimbal.kernels.tree_shapley import FlatTree, TreeSum
from dimbal.models.scores import against_the_rest

Parts = tuple[np.ndarray, float]  # (rows, columns), and the baseline that completes each row's sum

_SMALLEST_STEP = 1e-10


class Explainer(ABC):
    """What `Fitted.explainer` makes on the driver. It travels to the tasks that explain rows."""

    @abstractmethod
    def contributions(self, matrix: np.ndarray, output: int) -> Parts:
        """They add up to one column of `Fitted.log_odds`."""


@dataclass(frozen=True, eq=False)
class LinearExplainer(Explainer):
    """Each coefficient times the row's distance from the usual one."""

    coef: np.ndarray
    intercept: np.ndarray
    usual: np.ndarray  # (columns,)
    softmax: bool = True  # as in `Linear`

    def contributions(self, matrix: np.ndarray, output: int) -> Parts:
        distances, baselines = matrix - self.usual, self.coef @ self.usual + self.intercept
        margins = [(distances * coef, baseline) for coef, baseline in zip(self.coef, baselines, strict=True)]
        if not self.softmax and len(margins) > 1:
            margins = [_mapped(parts, _log_sigmoid) for parts in margins]
        return _against_the_rest(margins, output)


@dataclass(frozen=True, eq=False)
class BoostingExplainer(Explainer):
    """For trees whose values add up to margins: one for two classes, and otherwise one for each."""

    sums: Sequence[TreeSum]
    base: np.ndarray  # where each margin starts

    def contributions(self, matrix: np.ndarray, output: int) -> Parts:
        found = [trees.shapley_values(matrix) for trees in self.sums]
        margins = [(parts, mean + float(base)) for (parts, mean), base in zip(found, self.base, strict=True)]
        return _against_the_rest(margins, output)


@dataclass(frozen=True, eq=False)
class ForestExplainer(Explainer):
    """For one or more trees whose probabilities are averaged.

    The probability is divided, and its parts are scaled to log odds. Dividing log odds directly would give
    most of the credit to the last splits, which only take a leaf from nearly pure to pure.
    """

    means: Sequence[TreeSum]  # for each column of log odds

    @staticmethod
    def of(trees: Sequence[FlatTree]) -> ForestExplainer:
        """Each tree's `value` is (nodes, columns of `Fitted.log_odds`), in log odds."""
        shares = [np.exp(_log_sigmoid(tree.value)) / len(trees) for tree in trees]
        return ForestExplainer(
            [
                TreeSum.of([tree._replace(value=value) for tree, value in zip(trees, values, strict=True)])
                for values in zip(*(by_node.T for by_node in shares), strict=True)
            ]
        )

    def contributions(self, matrix: np.ndarray, output: int) -> Parts:
        return _mapped(self.means[output].shapley_values(matrix), lambda p: np.log(p) - np.log1p(-p))


def _mapped(of_input: Parts, function: Callable[[np.ndarray], np.ndarray]) -> Parts:
    """The parts of a rising function of their sum: each is scaled by its slope from the baseline."""
    parts, baseline = of_input
    steps, start = parts.sum(axis=1, keepdims=True), float(function(np.array(baseline)))
    steps[abs(steps) < _SMALLEST_STEP] = _SMALLEST_STEP
    return parts * (function(baseline + steps) - start) / steps, start


def _against_the_rest(margins: Sequence[Parts], output: int) -> Parts:
    """A class's own parts, less a weighted mean of the other classes'.

    Each weight is the logarithmic mean of that class's share of the others, at the baseline and in the row.
    These are the Sato-Vartia weights of a price index, which leave no remainder.
    """
    if len(margins) == 1:
        return margins[0]
    others = [*margins[:output], *margins[output + 1 :]]
    ends = [[baseline] for _, baseline in others], [parts.sum(axis=1) + base for parts, base in others]
    before, after = (np.array(logs) - np.logaddexp.reduce(logs) for logs in ends)
    gaps = np.maximum(abs(after - before), _SMALLEST_STEP)
    weights = np.exp(np.maximum(before, after)) * -np.expm1(-gaps) / gaps
    weights /= weights.sum(axis=0)
    rest = sum(weight[:, None] * parts for weight, (parts, _) in zip(weights, others, strict=True))
    return margins[output][0] - rest, against_the_rest(np.array([[base for _, base in margins]]))[0, output]


def _log_sigmoid(margins: np.ndarray) -> np.ndarray:
    return -np.logaddexp(0, -margins)
