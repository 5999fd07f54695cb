"""Row weights count only relative to each other. Penalties and leaf sizes expect them to average 1."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dimbal.engine import together
from dimbal.errors import DataError
from dimbal.split.base import Fold
from dimbal.statistics.weights import class_weights, reweighted


async def with_unit_weights(folds: Sequence[Fold], column: str | None) -> list[Fold]:
    """Divide all weights by their mean in the first fold's training rows, so no test row sets the scale."""
    totals = await together(class_weights("split-weights", fold.train.without_features) for fold in folds)
    for fold, by_class in zip(folds, totals, strict=True):
        for label in np.flatnonzero((by_class == 0) & (fold.train.class_counts > 0)).tolist():
            raise DataError(
                f"Weight column {column!r} is 0 in every training row of class {fold.train.classes[label]!r}"
                f"{'' if fold is folds[0] else ' in a fold'}. Give some a weight, or remove data.weight."
            )
    factors = np.full(len(totals[0]), folds[0].train.n_rows / totals[0].sum())
    return [
        replace(
            fold, train=fold.train.map(reweighted, factors), held_out=fold.held_out.map(reweighted, factors)
        )
        for fold in folds
    ]
