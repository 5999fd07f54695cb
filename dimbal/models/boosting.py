"""Runs XGBoost on some blocks."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from dimbal.models.base import slices
from dimbal.models.booster import Booster
from dimbal.models.scores import n_outputs
from dimbal.table.block import WEIGHT, Block
from dimbal.table.design import Design

START = (
    "start"  # an extra, float32, (rows, outputs): margins that the trees add to, in place of the base score
)


def objective(n_classes: int) -> dict[str, Any]:
    if n_classes > 2:
        return {"objective": "multi:softprob", "num_class": n_classes}
    return {"objective": "binary:logistic"}


def base_score(margins: np.ndarray) -> list[float]:
    """XGBoost takes a probability for two classes, and otherwise the margins themselves."""
    return (margins if len(margins) > 1 else 1 / (1 + np.exp(-margins))).tolist()


def training_bytes(n_rows: int, design: Design, n_classes: int) -> int:
    """The blocks as float64, two copies of their bin numbers, and gradients and scores for each output."""
    features = 8 * design.n_numeric + 4 * len(design.levels)
    return n_rows * (features + 4 * design.width + 40 * n_outputs(n_classes) + 48)


def train_booster(
    blocks: Sequence[Block],
    watched: Sequence[Block],
    settings: Mapping[str, Any],
    design: Design,
    names: Sequence[str],
    threads: int,
) -> Booster:
    """With `watched` blocks, it stops early."""
    import xgboost

    parameters = {**settings, "tree_method": "hist", "nthread": threads}
    n_estimators, patience = parameters.pop("n_estimators"), parameters.pop("early_stopping_rounds", 0)
    binned = partial(xgboost.QuantileDMatrix, max_bin=settings["max_bin"], nthread=threads)
    # Dask sets OMP_NUM_THREADS to 1, which caps `nthread`. XGBoost's own setting would not be undone.
    with threadpool_limits(threads, user_api="openmp"):
        matrix = binned(_batches(blocks, design))
        stopping: dict[str, Any] = {}
        if watched:
            stopping["evals"] = [(binned(_batches(watched, design), ref=matrix), "watched")]
            stopping["callbacks"] = [xgboost.callback.EarlyStopping(rounds=patience, save_best=True)]
        booster = xgboost.train(parameters, matrix, n_estimators, verbose_eval=False, **stopping)
    [n_rows] = xgboost.collective.allreduce(np.array([matrix.num_row()]), xgboost.collective.Op.SUM)
    booster.set_attr(rows_used=str(n_rows))
    booster.feature_names = names or None
    return Booster.of(bytes(booster.save_raw("ubj")), design)


def _batches(blocks: Sequence[Block], design: Design) -> Any:
    """XGBoost bins each in turn, so the one-hot matrix never exists whole."""
    import xgboost

    parts = [part for block in blocks for part in slices(block, design.width) if len(part)]

    class Batches(xgboost.DataIter):
        def reset(self) -> None:
            self.waiting = iter(parts)

        def next(self, take: Any) -> bool:
            if part := next(self.waiting, None):
                weight, start = part.extras.get(WEIGHT), part.extras.get(START)
                take(data=design.matrix(part), label=part.labels, weight=weight, base_margin=start)
            return part is not None

    batches = Batches()
    batches.reset()
    return batches
