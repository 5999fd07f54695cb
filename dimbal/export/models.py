"""The converter of each kind of model. A kind that has no line in `CONVERTERS` is refused."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from dimbal.export.estimators import estimator
from dimbal.export.graph import Tensor, side_by_side
from dimbal.export.inputs import Prepared
from dimbal.export.networks import dense, embedding, lstm
from dimbal.export.scores import against_the_rest, from_probabilities, log_sigmoid
from dimbal.export.trees import TreeNodes, as_float32_sees, sum_of_trees
from dimbal.kernels.trees import Trees
from dimbal.models.booster import Booster
from dimbal.models.ensembles import ENSEMBLES
from dimbal.models.ensembles.fitted import FittedEnsemble
from dimbal.models.linear import Linear
from dimbal.models.tree import FittedTree

Converter = Callable[[Any, Prepared], Tensor]  # gives what `Fitted.log_odds` does


def linear(fitted: Linear, rows: Prepared) -> Tensor:
    margins = rows.matrix @ fitted.coef.T + fitted.intercept
    if not fitted.softmax and len(fitted.coef) > 1:
        margins = log_sigmoid(margins)
    return against_the_rest(margins, len(fitted.coef))


def tree(fitted: FittedTree, rows: Prepared) -> Tensor:
    nodes = TreeNodes(
        *(fitted.arrays[name] for name in ("left", "right", "feature", "threshold", "log_odds"))
    )
    return sum_of_trees(as_float32_sees(rows.matrix), [nodes])


def boosted(fitted: Booster, rows: Prepared) -> Tensor:
    margins = sum_of_trees(rows.matrix.astype(np.float32), list(one_by_one(fitted.trees)), np.float32)
    return against_the_rest(margins, len(fitted.trees.base))


def ensemble(fitted: FittedEnsemble, rows: Prepared) -> Tensor:
    trees = [TreeNodes(one.left, one.right, one.feature, one.threshold, one.value) for one in fitted.trees]
    means = sum_of_trees(rows.matrix.astype(np.float32), trees, np.float32) / fitted.total_weight
    width = trees[0].values.shape[1]
    if fitted.vote:
        return against_the_rest(means, width)
    shares = side_by_side([-means + 1.0, means]) if width == 1 else means
    return from_probabilities(shares, range(max(width, 2)), max(width, 2))


def one_by_one(trees: Trees) -> Iterator[TreeNodes]:
    """The base comes first, so that a sum in float32 rounds as `Trees.sums` does."""
    yield TreeNodes.constant(trees.base)
    at_most = np.nextafter(trees.threshold, np.float32(-np.inf))
    for (start, stop), output in zip(pairwise([*trees.roots, len(trees.left)]), trees.outputs, strict=True):
        nodes = np.arange(start, stop)
        left = np.where(trees.left[nodes] == nodes, -1, trees.left[nodes] - start)
        values = trees.value[nodes, None] * (np.arange(len(trees.base)) == output)
        yield TreeNodes(left, trees.right[nodes] - start, trees.feature[nodes], at_most[nodes], values)


CONVERTERS: dict[str, Converter] = {
    "logistic": linear,
    "sgd": linear,
    "tree": tree,
    "boosted": boosted,
    "mlp": dense,
    "embedding": embedding,
    "lstm": lstm,
    "sklearn": estimator,
    **{model.kind: ensemble for model in ENSEMBLES},
}
