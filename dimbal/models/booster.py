"""A trained XGBoost model. It is stored in XGBoost's format, and scored by dimbal's own kernel."""

from __future__ import annotations

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from dimbal.kernels.tree_shapley import FlatTree, TreeSum
from dimbal.kernels.trees import Trees
from dimbal.models.base import Fitted, slices
from dimbal.models.explainers import BoostingExplainer
from dimbal.models.scores import against_the_rest
from dimbal.table.block import Block
from dimbal.table.design import Design

FILE = "booster.ubj"


@dataclass(frozen=True, eq=False)
class Booster(Fitted):
    stored: bytes  # XGBoost's own format
    design: Design
    trees: Trees
    rows_used: int | None = None

    @staticmethod
    def of(stored: bytes, design: Design) -> Booster:
        loaded = _loaded(stored)
        rows_used = loaded.attr("rows_used")
        return Booster(stored, design, _trees_of(loaded, design), rows_used and int(rows_used))

    @cached_property
    def xgboost(self) -> Any:
        """The `xgboost.Booster`, for `Design.matrix` of prepared rows."""
        return _loaded(self.stored)

    def margins(self, block: Block) -> np.ndarray:
        """XGBoost's margins: one column for two classes, and otherwise a column for each."""
        parts = slices(block, self.design.width)
        return np.concatenate([self.trees.sums(self.design.matrix(part)) for part in parts])

    def log_odds(self, block: Block) -> np.ndarray:
        return against_the_rest(self.margins(block))

    def explainer(self, usual: np.ndarray) -> BoostingExplainer:
        """It gives the values of XGBoost's `pred_contribs`, in a fraction of the time."""
        stored = json.loads(self.xgboost.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]
        by_output = [np.flatnonzero(self.trees.outputs == output) for output in range(len(self.trees.base))]
        sums = [TreeSum.of([_flat_tree(stored[tree]) for tree in trees]) for trees in by_output]
        return BoostingExplainer(sums, self.trees.base)

    def to_files(self) -> dict[str, bytes]:
        return {FILE: self.stored}

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the `xgboost.Booster`, so that a worker can score without importing XGBoost."""
        return Booster, (self.stored, self.design, self.trees, self.rows_used)


def _loaded(stored: bytes) -> Any:
    import xgboost

    return xgboost.Booster({"nthread": 1}, model_file=bytearray(stored))


def _flat_tree(tree: dict[str, Any]) -> FlatTree:
    branches = (np.array(tree[key]) for key in ("left_children", "right_children", "split_indices"))
    conditions, weights = (np.array(tree[key], np.float32) for key in ("split_conditions", "sum_hessian"))
    below = np.nextafter(conditions, -np.inf)  # XGBoost sends a value that equals the condition right.
    return FlatTree._make([*branches, below, weights, conditions])


def _trees_of(booster: Any, design: Design) -> Trees:
    learner = json.loads(booster.save_raw("json"))["learner"]
    model = learner["gradient_booster"]["model"]
    sizes = [len(tree["left_children"]) for tree in model["trees"]]
    roots, nodes = np.cumsum(sizes) - sizes, np.arange(sum(sizes))
    feature, condition, *children = (
        np.concatenate([tree[key] for tree in model["trees"]])
        for key in ("split_indices", "split_conditions", "left_children", "right_children")
    )
    is_leaf = children[0] < 0
    left, right = (np.where(is_leaf, nodes, child + np.repeat(roots, sizes)) for child in children)
    feature, condition = np.where(is_leaf, 0, feature), condition.astype(np.float32)  # or a leaf's value
    base = np.array(json.loads(learner["learner_model_param"]["base_score"]), np.float32)
    if len(base) == 1:  # For two classes it is a probability.
        base = -np.log(1 / base - 1, dtype=np.float64).astype(np.float32)
    outputs = np.array(model["tree_info"], np.uint32)
    # The kernel does not check its positions, and the file may be damaged.
    is_sound = is_leaf | (np.minimum(left, right) > nodes) & (np.maximum(left, right) < len(nodes))
    if not (is_sound.all() and np.isin(feature, range(design.width)).all() and outputs.max() < len(base)):
        raise ValueError("its trees name nodes, features or classes that it does not have")
    return Trees(feature, condition, left, right, condition, roots, outputs, base)
