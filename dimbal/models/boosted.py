"""Gradient-boosted trees by XGBoost, fed from blocks."""

from __future__ import annotations

import dataclasses
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar, Literal

from dask.utils import format_bytes
from pydantic import Field
from threadpoolctl import threadpool_limits

from dimbal.engine import Capacity, capacity, compute, memory, reserve_memory, task
from dimbal.errors import JobError, UnavailableError, did_you_mean
from dimbal.models.base import Model, Training, require_extra, slices
from dimbal.models.booster import FILE, Booster
from dimbal.models.gathered import for_training, gather
from dimbal.models.scores import n_outputs
from dimbal.parameters import Count, NotNegative, Positive
from dimbal.table.block import WEIGHT, Block
from dimbal.table.design import Design

PositiveShare = Annotated[float, Field(gt=0, le=1)]
Direction = Literal[-1, 0, 1]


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
    monotone_constraints : dict or list
        For a numeric column, 1 if the positive class's score may only rise with it, or -1 if it may only
        fall. Give a dict by column name, or a list with -1, 0 or 1 for each numeric column.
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
    monotone_constraints: Mapping[str | int, Direction] | Sequence[Direction] = ()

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
        settings["monotone_constraints"] = self._directions(training)
        names = _feature_names(training.input_names)
        if len(rows.classes) > 2:
            settings |= {"objective": "multi:softprob", "num_class": len(rows.classes)}
        size = training_bytes(rows.n_rows, design, len(rows.classes))
        usable = memory.ONE_FIT * available.worker_memory
        if size <= usable:
            async with reserve_memory(size) as thread_share:
                blocks, threads = gather("train-boosted", rows), await thread_share()
                stored = task("train-boosted", train_booster, blocks, settings, design, names, threads)
                return Booster.of(await compute(stored), design)
        if size > usable * available.workers:
            raise UnavailableError(
                f"Boosting {rows.n_rows:,} rows needs about {format_bytes(size)}. The workers have "
                f"{format_bytes(available.memory)}, of which {memory.ONE_FIT:.0%} can be used. "
                "Add workers or memory, or undersample."
            )
        from dimbal.models.collective import on_every_worker

        async with reserve_memory(size):
            arguments = math.ceil(size / usable), train_booster, rows.blocks, settings, design, names
            return Booster.of(on_every_worker("train-boosted", *arguments), design)

    @classmethod
    def load(cls, files: Mapping[str, bytes], design: Design) -> Booster:
        require_extra(cls.kind, "xgboost", "boost")
        return Booster.of(files[FILE], design)

    def _directions(self, training: Training) -> tuple[int, ...] | None:
        """`monotone_constraints` as XGBoost takes them: for class 1, and for each of the design's columns."""
        if not (given := self.monotone_constraints):
            return None
        if len(training.rows.classes) > 2:
            raise JobError("monotone_constraints needs two classes, and there are more. Remove it.")
        numeric = training.numeric_names
        if not isinstance(given, Mapping):
            if len(given) != len(numeric):
                raise JobError(
                    f"monotone_constraints has {len(given)} entries for {len(numeric)} numeric columns. "
                    "Give one for each, or give them by column name."
                )
            given = dict(zip(numeric, given, strict=True))
        directions = [0] * training.design.width
        for name, direction in given.items():
            if str(name) not in numeric:
                raise JobError(
                    f"monotone_constraints names {name!r}, which is not a numeric feature. "
                    f"{did_you_mean(str(name), numeric)}"
                )
            directions[numeric.index(str(name))] = direction if training.positive else -direction
        return tuple(directions)


def _feature_names(names: Sequence[str]) -> list[str]:
    """XGBoost refuses names that repeat, or that hold one of three characters."""
    allowed, seen = [], Counter[str]()
    for name in names:
        name = name.translate(str.maketrans({"[": "(", "]": ")", "<": " below "}))
        seen[name] += 1
        allowed.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return allowed


def training_bytes(n_rows: int, design: Design, n_classes: int) -> int:
    """The blocks as float64, two copies of their bin numbers, and gradients and scores for each output."""
    features = 8 * design.n_numeric + 4 * len(design.levels)
    return n_rows * (features + 4 * design.width + 32 * n_outputs(n_classes) + 48)


def train_booster(
    blocks: list[Block], settings: dict[str, Any], design: Design, names: list[str], threads: int
) -> bytes:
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
    n_estimators = settings.pop("n_estimators")
    # Dask sets OMP_NUM_THREADS to 1, which caps `nthread`. XGBoost's own setting would not be undone.
    with threadpool_limits(threads, user_api="openmp"):
        matrix = xgboost.QuantileDMatrix(batches, max_bin=settings["max_bin"], nthread=threads)
        booster = xgboost.train(settings, matrix, n_estimators)
    booster.feature_names = names or None
    return bytes(booster.save_raw("ubj"))
