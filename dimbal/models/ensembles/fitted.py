"""A trained ensemble. One made of trees is stored as plain arrays, and scored by dimbal's own kernel."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import safetensors.numpy

from dimbal.kernels.tree_shapley import FlatTree, TreeSum
from dimbal.kernels.trees import Trees
from dimbal.models.base import Fitted, slices
from dimbal.models.ensembles.members import Member, all_classes, evaluators, sums
from dimbal.models.explainers import BoostingExplainer, Explainer, ForestExplainer
from dimbal.models.scores import SMOOTHING, against_the_rest, from_probabilities
from dimbal.models.tree import check_branches
from dimbal.table.block import Block
from dimbal.table.design import Design

_FILE = "trees.safetensors"


@dataclass(frozen=True, eq=False)
class FittedEnsemble(Fitted):
    """The weighted mean of the members' scores, which are margins if they `vote`, and else probabilities."""

    trees: Sequence[FlatTree]  # of all members, times their weights; empty unless all are made of trees
    total_weight: float
    vote: bool
    design: Design
    members: Sequence[Member] = ()  # for the library's attributes; they are not stored

    @staticmethod
    def of(members: Sequence[Member], design: Design) -> FittedEnsemble:
        trees = [tree._replace(value=tree.value * one.weight) for one in members for tree in one.trees]
        return FittedEnsemble(
            trees if all(one.trees for one in members) else (),
            sum(one.weight for one in members),
            members[0].votes,
            design,
            [replace(one) for one in members if one.estimator is not None],
        )

    def log_odds(self, block: Block) -> np.ndarray:
        means = self._totals(block).astype(np.float64) / self.total_weight
        if self.vote:
            return against_the_rest(means)
        shares = all_classes(means)
        return from_probabilities(shares, np.arange(shares.shape[1]), shares.shape[1])

    def _totals(self, block: Block) -> np.ndarray:
        if not self.trees:
            return sum((one.weight * one.scores(block, self.design) for one in self.members), np.zeros(1))
        parts = slices(block, self.design.width)
        return np.concatenate([sums(self._evaluators, self.design.matrix(part)) for part in parts])

    @cached_property
    def _evaluators(self) -> list[Trees]:
        return evaluators(self.trees)

    def explainer(self, usual: np.ndarray) -> Explainer | None:
        if not self.trees:
            return None
        width, added = self.trees[0].value.shape[1], 0 if self.vote else SMOOTHING
        divisor = self.total_weight * (1 + max(width, 2) * added)

        def mean_of(output: int) -> TreeSum:
            values = ((tree.value[:, output].astype(float) + added) / divisor for tree in self.trees)
            return TreeSum.of([tree._replace(value=v) for tree, v in zip(self.trees, values, strict=True)])

        means = [mean_of(output) for output in range(width)]
        return BoostingExplainer(means, np.zeros(width)) if self.vote else ForestExplainer(means)

    def to_files(self) -> dict[str, bytes]:
        arrays = dict(zip(FlatTree._fields, map(np.concatenate, zip(*self.trees, strict=True)), strict=True))
        sizes = [len(tree.left) for tree in self.trees]
        about = {"sizes": sizes, "total_weight": [self.total_weight], "vote": [self.vote]}
        return {_FILE: safetensors.numpy.save(arrays | {key: np.array(one) for key, one in about.items()})}

    @staticmethod
    def from_files(files: Mapping[str, bytes], design: Design) -> FittedEnsemble:
        arrays = safetensors.numpy.load(files[_FILE])
        ends = np.cumsum(arrays["sizes"])
        if any(len(arrays[name]) != ends[-1] for name in FlatTree._fields):
            raise ValueError("its arrays differ in length")
        by_tree = zip(*(np.split(arrays[name], ends[:-1]) for name in FlatTree._fields), strict=True)
        trees = list(map(FlatTree._make, by_tree))
        for tree in trees:
            check_branches(tree.left, tree.right, tree.feature, tree.left == -1, design.width)
        return FittedEnsemble(trees, arrays["total_weight"].item(), arrays["vote"].item(), design)

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the evaluators, which would double its size."""
        return FittedEnsemble, (self.trees, self.total_weight, self.vote, self.design, self.members)
