"""Gradient-boosted trees by XGBoost, fed from blocks."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np
from dask.utils import format_bytes
from pydantic import Field

from dimbal.engine import Capacity, capacity, compute, memory, reserve_memory, task
from dimbal.errors import UnavailableError
from dimbal.models.base import Fitted, Model, Training, require_extra, slices
from dimbal.models.gathered import for_training, gather
from dimbal.models.scores import against_the_rest, n_outputs
from dimbal.parameters import Count, NotNegative, Positive
from dimbal.table.block import WEIGHT, Block
from dimbal.table.design import Design

PositiveShare = Annotated[float, Field(gt=0, le=1)]

_FILE = "booster.ubj"


class Boosted(Model):
    """XGBoost, on one worker if the rows fit there, else across all of them.

    Parameters
    ----------
    n_estimators : int
        The number of boosting rounds.
    learning_rate : float
        The factor by which each tree's contribution is shrunk.
    max_depth : int
        The most splits from a tree's root to a leaf.
    min_child_weight : float
        The smallest sum of second derivatives of the loss that a leaf may have.
    subsample : float
        The share of the rows drawn for each tree.
    colsample_bytree : float
        The share of the columns drawn for each tree.
    gamma : float
        The least that a split must lower the loss.
    reg_alpha : float
        The strength of the L1 penalty on the leaves' values.
    reg_lambda : float
        The strength of the L2 penalty on the leaves' values.
    max_delta_step : float
        The largest value that a leaf may have before shrinking. At 0, there is no limit.
    max_bin : int
        The most bins into which a column's values are grouped.
    """

    kind: ClassVar[str] = "boosted"
    libraries: ClassVar[tuple[str, ...]] = ("sklearn",)  # XGBoost imports it, and is small itself.

    n_estimators: Count = 300
    learning_rate: Positive = 0.03
    max_depth: Count = 4
    min_child_weight: NotNegative = 1.0
    subsample: PositiveShare = 0.7
    colsample_bytree: PositiveShare = 1.0
    gamma: NotNegative = 0.0
    reg_alpha: NotNegative = 0.0
    reg_lambda: NotNegative = 1.0
    max_delta_step: NotNegative = 0.0
    max_bin: Annotated[int, Field(ge=2)] = 2048

    def check_parameters(self) -> None:
        super().check_parameters()
        require_extra(self.kind, "xgboost", "boost")

    def memory_needed(self, n_rows: int, design: Design, n_classes: int, capacity: Capacity) -> int:
        size = training_bytes(n_rows, design, n_classes)
        return size if size <= memory.ONE_FIT * capacity.worker_memory else size // capacity.workers

    async def train(self, training: Training) -> Booster:
        rows, design, available = for_training(training.rows), training.design, capacity()
        settings = {field.name: getattr(self, field.name) for field in dataclasses.fields(Boosted)}
        settings |= {"seed": training.seed, "tree_method": "hist", "objective": "binary:logistic"}
        if len(rows.classes) > 2:
            settings |= {"objective": "multi:softprob", "num_class": len(rows.classes)}
        size = training_bytes(rows.n_rows, design, len(rows.classes))
        usable = memory.ONE_FIT * available.worker_memory
        if size <= usable:
            async with reserve_memory(size) as thread_share:
                blocks, threads = gather("train-boosted", rows), await thread_share()
                stored = task("train-boosted", train_booster, blocks, settings, design, threads)
                return Booster(await compute(stored), design)
        if size > usable * available.workers:
            raise UnavailableError(
                f"Boosting {rows.n_rows:,} rows needs about {format_bytes(size)}. The workers have "
                f"{format_bytes(available.memory)}, of which {memory.ONE_FIT:.0%} can be used. "
                "Add workers or memory, or undersample."
            )
        from dimbal.models.collective import on_every_worker

        async with reserve_memory(size):
            arguments = math.ceil(size / usable), train_booster, rows.blocks, settings, design
            return Booster(on_every_worker("train-boosted", *arguments), design)

    @classmethod
    def load(cls, files: Mapping[str, bytes], design: Design) -> Booster:
        require_extra(cls.kind, "xgboost", "boost")
        _load_booster(files[_FILE])  # A damaged file is refused now, not on a worker.
        return Booster(files[_FILE], design)


@dataclass(frozen=True)
class Booster(Fitted):
    stored: bytes  # XGBoost's own format
    design: Design

    def log_odds(self, block: Block) -> np.ndarray:
        booster, margins = _load_booster(self.stored), []
        for part in slices(block, self.design.width):
            # A made-up row gives an empty block the right number of columns.
            matrix = self.design.matrix(part) if len(part) else np.zeros((1, self.design.width))
            margins.append(booster.inplace_predict(matrix, predict_type="margin"))
        return against_the_rest(np.concatenate(margins).reshape(max(len(block), 1), -1)[: len(block)])

    def to_files(self) -> dict[str, bytes]:
        return {_FILE: self.stored}


def _load_booster(stored: bytes) -> Any:
    import xgboost

    return xgboost.Booster({"nthread": 1}, model_file=bytearray(stored))


def training_bytes(n_rows: int, design: Design, n_classes: int) -> int:
    """The blocks as float64, two copies of their bin numbers, and gradients and scores for each output."""
    features = 8 * design.n_numeric + 4 * len(design.levels)
    return n_rows * (features + 4 * design.width + 32 * n_outputs(n_classes) + 48)


def train_booster(blocks: list[Block], settings: dict[str, Any], design: Design, threads: int) -> bytes:
    import xgboost

    parts = [part for block in blocks for part in slices(block, design.width) if len(part)]

    class Batches(xgboost.DataIter):
        """XGBoost bins each in turn, so the one-hot matrix never exists whole."""

        def reset(self) -> None:
            self.waiting = iter(parts)

        def next(self, take: Any) -> bool:
            if part := next(self.waiting, None):
                take(data=design.matrix(part), label=part.labels, weight=part.extras.get(WEIGHT))
            return part is not None

    batches, settings = Batches(), {**settings, "nthread": threads}
    batches.reset()
    matrix = xgboost.QuantileDMatrix(batches, max_bin=settings["max_bin"], nthread=threads)
    n_estimators = settings.pop("n_estimators")
    return bytes(xgboost.train(settings, matrix, n_estimators).save_raw("ubj"))
