"""Any number of decision trees as one ONNX operator."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from onnx import numpy_helper

from dimbal.export.graph import Tensor


class TreeNodes(NamedTuple):
    """One tree's arrays, with the root first. A row goes left if its value is at most the threshold."""

    left: np.ndarray  # -1 at a leaf
    right: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    values: np.ndarray  # (nodes, outputs); read only at leaves

    @staticmethod
    def of_sklearn(tree: Any, weight: float = 1.0) -> "TreeNodes":
        """From a classifier's `tree_`. Its values are the classes' shares, times `weight`."""
        values = weight * tree.value[:, 0]
        return TreeNodes(tree.children_left, tree.children_right, tree.feature, tree.threshold, values)

    @staticmethod
    def constant(values: np.ndarray) -> "TreeNodes":
        return TreeNodes(np.array([-1]), np.array([-1]), np.array([0]), np.zeros(1), values.reshape(1, -1))


def as_float32_sees(matrix: Tensor) -> Tensor:
    """scikit-learn's trees round the values to float32, and compare them with float64 thresholds."""
    return matrix.astype(np.float32).astype(np.float64)


def sum_of_trees(matrix: Tensor, trees: Sequence[TreeNodes], dtype: Any = np.float64) -> Tensor:
    """(N, outputs) in float64, though rounded to float32. `dtype` is the matrix's, and that of the sums."""
    left, right, feature, threshold, values = map(np.concatenate, zip(*trees, strict=True))
    tree_of = np.repeat(np.arange(len(trees)), [len(tree.left) for tree in trees])
    node_of, is_leaf = np.concatenate([np.arange(len(tree.left)) for tree in trees]), left < 0
    # A zero adds nothing, but every leaf needs at least one entry.
    is_listed = (values != 0) | ((np.arange(values.shape[1]) == 0) & ~values.any(axis=1, keepdims=True))
    leaves, outputs = np.nonzero(is_listed & is_leaf[:, None])
    numbers = {"nodes_values": np.where(is_leaf, 0, threshold), "target_weights": values[leaves, outputs]}
    sums = matrix.op(
        "TreeEnsembleRegressor",
        n_targets=values.shape[1],
        nodes_treeids=tree_of.tolist(),
        nodes_nodeids=node_of.tolist(),
        nodes_modes=np.where(is_leaf, "LEAF", "BRANCH_LEQ").tolist(),
        nodes_featureids=np.where(is_leaf, 0, feature).tolist(),
        nodes_truenodeids=np.where(is_leaf, 0, left).tolist(),
        nodes_falsenodeids=np.where(is_leaf, 0, right).tolist(),
        target_treeids=tree_of[leaves].tolist(),
        target_nodeids=node_of[leaves].tolist(),
        target_ids=outputs.tolist(),
        **(
            {name: array.astype(float).tolist() for name, array in numbers.items()}
            if dtype == np.float32
            else {f"{name}_as_tensor": numpy_helper.from_array(array) for name, array in numbers.items()}
        ),
    )
    return sums.astype(np.float64)
