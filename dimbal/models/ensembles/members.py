"""One trained member of an ensemble, and the scores that it gives."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from dimbal.kernels.tree_shapley import FlatTree
from dimbal.kernels.trees import Trees
from dimbal.models.base import slices
from dimbal.models.ensembles.stumps import BoostedStumps
from dimbal.models.scores import n_outputs
from dimbal.table.block import Block
from dimbal.table.design import Design


@dataclass(frozen=True, eq=False)
class Member:
    """Its scores are probabilities or, if it `votes`, margins. Two classes have one column, for class 1."""

    estimator: Any  # None in a job, which needs only the trees
    labels: np.ndarray  # the classes that it was shown
    columns: np.ndarray  # of `Design.matrix`, that it was shown
    n_classes: int
    votes: bool
    rows: np.ndarray | None = None  # the numbers of its training rows, for out-of-bag scores
    trees: Sequence[FlatTree] = ()  # whose values add up to its scores, if it is made of trees
    weight: float = 1.0
    error: float = 0.0  # in boosting, the weighted share of all rows that it got wrong

    def scores(self, block: Block, design: Design) -> np.ndarray:
        return np.concatenate([self._scores(design.matrix(part)) for part in slices(block, design.width)])

    @cached_property
    def _evaluators(self) -> list[Trees]:
        return evaluators(self.trees)

    def _scores(self, matrix: np.ndarray) -> np.ndarray:
        if self.trees:
            return sums(self._evaluators, matrix)
        if not len(matrix):
            return np.zeros((0, n_outputs(self.n_classes)))
        matrix = matrix[:, self.columns]
        if hasattr(self.estimator, "predict_proba") and not self.votes:
            return self._from_shares(self.estimator.predict_proba(matrix))
        return self._from_shares(np.eye(len(self.labels))[self.estimator.predict(matrix)])

    def flat_trees(self) -> list[FlatTree]:
        """The estimator's trees, or none if it is of another kind."""
        from sklearn.tree import DecisionTreeClassifier

        if isinstance(self.estimator, BoostedStumps):
            weights = self.estimator.estimator_weights_
            pairs = zip(self.estimator.stumps_, weights / weights.sum(), strict=True)
            return [self._compact(stump, weight) for stump, weight in pairs]
        if not isinstance(self.estimator, DecisionTreeClassifier):
            return []
        tree = self.estimator.tree_
        splits = tree.children_left, tree.children_right, tree.feature, tree.threshold
        return [self._compact(FlatTree(*splits, tree.weighted_n_node_samples, tree.value[:, 0]))]

    def _compact(self, tree: FlatTree, weight: float = 1.0) -> FlatTree:
        """In 32 bits, with the design's columns, and with scores in place of the classes' shares."""
        threshold = tree.threshold.astype(np.float32)
        threshold = np.where(threshold > tree.threshold, np.nextafter(threshold, -np.inf), threshold)
        feature = self.columns[np.maximum(tree.feature, 0)]
        left, right, feature = (array.astype(np.int32) for array in (tree.left, tree.right, feature))
        reached = (tree.weight / (tree.weight[0] or 1)).astype(np.float32)
        value = (weight * self._from_shares(tree.value)).astype(np.float32)
        return FlatTree(left, right, feature, threshold, reached, value)

    def _from_shares(self, shares: np.ndarray) -> np.ndarray:
        """A vote is scaled as in scikit-learn's AdaBoost, so that a softmax gives its probabilities."""
        rivals = self.n_classes - 1
        if self.votes:
            is_chosen = self.labels[shares.argmax(axis=1), None] == np.arange(self.n_classes)
            margins = np.where(is_chosen, 1, -1 / rivals) / rivals
            return np.diff(margins) if rivals == 1 else margins
        shares = shares @ np.eye(self.n_classes)[self.labels]
        return shares[:, 1:] if rivals == 1 else shares


def evaluators(trees: Sequence[FlatTree]) -> list[Trees]:
    """One for each column of the trees' values."""
    left, right, feature, threshold, _, value = map(np.concatenate, zip(*trees, strict=True))
    sizes = np.array([len(tree.left) for tree in trees], np.int32)
    roots, nodes = np.cumsum(sizes, dtype=np.int32) - sizes, np.arange(len(left), dtype=np.int32)
    children = [np.where(left < 0, nodes, child + np.repeat(roots, sizes)) for child in (left, right)]
    splits = np.where(left < 0, 0, feature), np.nextafter(threshold, np.inf), children[0], children[1]
    return [Trees(*splits, column, roots, np.zeros_like(roots), np.zeros(1)) for column in value.T]


def sums(by_column: Sequence[Trees], matrix: np.ndarray) -> np.ndarray:
    return np.hstack([trees.sums(matrix) for trees in by_column])


def all_classes(shares: np.ndarray) -> np.ndarray:
    """Probabilities with a column for each class, also where there are two."""
    return np.hstack([1 - shares, shares]) if shares.shape[1] == 1 else shares
