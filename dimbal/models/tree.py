"""scikit-learn's decision tree, stored as plain arrays so that any version can score with it."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, fields
from operator import itemgetter
from typing import Any, ClassVar, Literal

import numpy as np

from dimbal.engine import Capacity
from dimbal.errors import DataError
from dimbal.kernels.tree_shapley import FlatTree
from dimbal.models.base import Fitted, Model, Training, slices
from dimbal.models.explainers import ForestExplainer
from dimbal.models.gathered import Encoded, for_training, gathered_size, on_one_worker
from dimbal.models.scores import from_probabilities
from dimbal.parameters import Count, NotNegative
from dimbal.table.block import Block
from dimbal.table.design import Design

_FILE = "tree.json"


class Tree(Model):
    """A decision tree, trained on one worker.

    Parameters
    ----------
    criterion : {"gini", "entropy", "log_loss"}
        The measure of impurity that each split lowers.
    max_depth : int
        The most splits from the root to a leaf.
    min_samples_split : int
        The fewest rows that a node needs to be split.
    min_samples_leaf : int
        The fewest rows that a leaf may have.
    ccp_alpha : float
        The strength of cost-complexity pruning. At 0, nothing is pruned.
    """

    kind: ClassVar[str] = "tree"
    libraries: ClassVar[tuple[str, ...]] = ("sklearn",)

    criterion: Literal["gini", "entropy", "log_loss"] = "gini"
    max_depth: Count = 6
    min_samples_split: Count = 2
    min_samples_leaf: Count = 1
    ccp_alpha: NotNegative = 0.0

    def memory_needed(self, n_rows: int, design: Design, n_classes: int, capacity: Capacity) -> int:
        return gathered_size(n_rows, design.width)

    async def train(self, training: Training) -> FittedTree:
        rows, design = for_training(training.rows), training.design
        arguments = self, training.seed, len(rows.classes)
        size = gathered_size(rows.n_rows, design.width)
        arrays = await on_one_worker("train-tree", _fit, rows, Encoded(design), *arguments, size=size)
        importances = arrays.pop("importances")
        return FittedTree(arrays, design, importances)

    @classmethod
    def load(cls, files: Mapping[str, bytes], design: Design) -> FittedTree:
        arrays = {name: np.array(values) for name, values in json.loads(files[_FILE]).items()}
        check_branches(arrays["left"], arrays["right"], arrays["feature"], arrays["left"] == -1, design.width)
        return FittedTree(arrays, design)


@dataclass(frozen=True)
class FittedTree(Fitted):
    arrays: dict[str, np.ndarray]  # by node: left, right (-1 at a leaf), feature, threshold, log_odds
    design: Design
    importances: np.ndarray | None = None  # of the design's columns; they are not stored

    def log_odds(self, block: Block) -> np.ndarray:
        leaves = [self._leaves(self.design.matrix(part)) for part in slices(block, self.design.width)]
        return self.arrays["log_odds"][np.concatenate(leaves)]

    def _leaves(self, matrix: np.ndarray) -> np.ndarray:
        left, right, feature, threshold = itemgetter("left", "right", "feature", "threshold")(self.arrays)
        nodes, moving = np.zeros(len(matrix), int), np.arange(len(matrix))
        while len(moving := moving[left[nodes[moving]] >= 0]):
            at = nodes[moving]
            values = matrix[moving, feature[at]].astype(np.float32)  # as scikit-learn saw them
            nodes[moving] = np.where(values <= threshold[at], left[at], right[at])
        return nodes

    def explainer(self, usual: np.ndarray) -> ForestExplainer:
        left, right, log_odds = itemgetter("left", "right", "log_odds")(self.arrays)
        splits = self.arrays["feature"], self.arrays["threshold"]
        return ForestExplainer.of([FlatTree(left, right, *splits, _weights(left, right, log_odds), log_odds)])

    def to_files(self) -> dict[str, bytes]:
        return {_FILE: json.dumps({name: array.tolist() for name, array in self.arrays.items()}).encode()}


def _weights(left: np.ndarray, right: np.ndarray, log_odds: np.ndarray) -> np.ndarray:
    """The share of the training rows at each node. A node's class shares are its children's weighted mean."""
    shares, weights = 1 / (1 + np.exp(-log_odds)), np.ones(len(left))
    for node in np.flatnonzero(left >= 0):  # Parents come before their children.
        gap, step = shares[[left[node], node]] - shares[right[node]]
        to_left = np.clip(step @ gap / (gap @ gap), 0, 1) if abs(gap).max() > 1e-12 else 0.5
        weights[[left[node], right[node]]] = weights[node] * to_left, weights[node] * (1 - to_left)
    return weights


def check_branches(left: Any, right: Any, feature: Any, is_leaf: Any, width: int) -> None:
    """Refuse a stored tree that has a cycle, or an index outside its arrays."""
    nodes = np.arange(len(left))
    inside = (np.minimum(left, right) > nodes) & (np.maximum(left, right) < len(nodes))
    if not len(nodes) or not (is_leaf | (inside & (feature >= 0) & (feature < width))).all():
        raise DataError("The model's files are damaged: a tree has invalid branches. Train it again.")


def _fit(
    matrix: np.ndarray, labels: np.ndarray, weights: np.ndarray | None, model: Tree, seed: int, n_classes: int
) -> dict[str, np.ndarray]:
    from sklearn.tree import DecisionTreeClassifier

    settings = {field.name: getattr(model, field.name) for field in fields(Tree)}
    settings["min_samples_split"] = max(2, model.min_samples_split)
    fitted = DecisionTreeClassifier(**settings, random_state=seed % 2**32).fit(matrix, labels, weights)
    tree = fitted.tree_
    return {
        "left": tree.children_left.copy(),
        "right": tree.children_right.copy(),
        "feature": tree.feature.copy(),
        "threshold": tree.threshold.copy(),
        "log_odds": from_probabilities(tree.value[:, 0], fitted.classes_, n_classes),
        "importances": fitted.feature_importances_,
    }
