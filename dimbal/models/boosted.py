"""Gradient-boosted trees by XGBoost, fed from blocks."""

from __future__ import annotations

import dataclasses
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from dask.utils import format_bytes
from pydantic import Field

from dimbal.engine import Capacity, Lazy, capacity, compute, memory, reserve_memory, task, together
from dimbal.errors import JobError, UnavailableError, did_you_mean
from dimbal.models.base import Model, Training, require_extra
from dimbal.models.booster import FILE, Booster
from dimbal.models.boosting import base_score, objective, train_booster, training_bytes
from dimbal.models.gathered import for_training, gather
from dimbal.models.importance_sample import ImportanceSample, most_rows
from dimbal.parameters import Count, NotNegative, Positive
from dimbal.statistics.weights import class_weights, reweighted
from dimbal.table.block import Block
from dimbal.table.design import Design
from dimbal.table.table import Table

PositiveShare = Annotated[float, Field(gt=0, le=1)]
Direction = Literal[-1, 0, 1]

_NAME = "train-boosted"
_OWN_KEYS = {"sample", "across_workers", "scale_pos_weight"}
# Bins hold equal shares of the rows. A rare class needs many, unless the easy rows are left out.
_BINS_FOR_ALL_ROWS, _BINS_FOR_A_SAMPLE = 2048, 512


class Boosted(Model):
    """XGBoost, trained on the rare class and an importance sample of the other rows.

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
    max_bin : int or "auto"
        The most bins into which a column's values are grouped. ``"auto"`` is 512 for a sample, and else 2048.
    monotone_constraints : dict or list
        For a numeric column, 1 if the positive class's score may only rise with it, or -1 if it may only
        fall. Give a dict by column name, or a list with -1, 0 or 1 for each numeric column.
    scale_pos_weight : float
        A factor on the weights of the positive class.
    early_stopping_rounds : int
        Stop once the loss on rows set aside has not fallen for this many rounds, and keep the best round.
        At 0, no rows are set aside.
    sample : "auto" or False
        ``"auto"`` leaves out most of the easy rows if there are more than 150,000, and corrects for that.
        ``False`` trains on every row.
    across_workers : bool
        Whether rows that do not fit on one worker may be divided among all. The workers then listen on every
        network interface, without encryption.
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
    max_bin: Annotated[int, Field(ge=2)] | Literal["auto"] = "auto"
    monotone_constraints: Mapping[str | int, Direction] | Sequence[Direction] = ()
    scale_pos_weight: Positive = 1.0
    early_stopping_rounds: Annotated[int, Field(ge=0)] = 0
    sample: Literal["auto", False] = "auto"
    across_workers: bool = False

    def check_parameters(self) -> None:
        super().check_parameters()
        require_extra(self.kind, "xgboost", "boost")
        if self.across_workers and self.stops_early:
            raise JobError("early_stopping_rounds works on one worker. Remove it, or across_workers.")

    @property
    def stops_early(self) -> bool:
        return self.early_stopping_rounds > 0

    @property
    def memory_remedy(self) -> str:
        if self.sample:  # A sample that nearly fits is not divided, however many workers there are.
            return "set sample = false and across_workers = true, with enough workers for all the rows"
        across = "add workers" if self.across_workers else "set across_workers = true"
        return f'set sample = "auto", or {across}'

    def memory_needed(self, n_rows: int, design: Design, n_classes: int, capacity: Capacity) -> int:
        n_rows = min(n_rows, most_rows(design, n_classes)) if self.sample else n_rows
        size = training_bytes(n_rows, design, n_classes)
        is_divided = self.across_workers and size > memory.ONE_FIT * capacity.worker_memory
        return size // capacity.workers if is_divided else size

    async def train(self, training: Training) -> Booster:
        design, n_classes = training.design, len(training.rows.classes)
        settings = self._settings(training)
        rows, stopping = await self._weighted(training)

        async def choose() -> tuple[ImportanceSample | None, list[Lazy[Block]]]:
            sample = await ImportanceSample.of(rows, design, training.seed) if self.sample else None
            return sample, _blocks(rows, sample)

        # No other setting changes the rows, so the points of a grid share them.
        sample, blocks = await training.once((_NAME, self.sample, self.scale_pos_weight), choose)
        if sample:
            settings["base_score"] = base_score(sample.base_margins)
        if self.max_bin == "auto":
            settings["max_bin"] = _BINS_FOR_A_SAMPLE if sample else _BINS_FOR_ALL_ROWS
        watched = _blocks(stopping, sample) if stopping else []
        n_rows = sample.n_rows if sample else rows.n_rows
        n_watched = stopping.n_rows * n_rows // rows.n_rows if stopping else 0
        size = training_bytes(n_rows + n_watched, design, n_classes)
        arguments = watched, settings, design, _feature_names(training.input_names)
        n_workers = self._workers_needed(n_rows, size)
        async with reserve_memory(size) as thread_share:
            if n_workers == 1:
                return await compute(task(_NAME, train_booster, blocks, *arguments, await thread_share()))
            from dimbal.models.collective import on_every_worker

            return on_every_worker(_NAME, n_workers, train_booster, blocks, *arguments)

    @classmethod
    def load(cls, files: Mapping[str, bytes], design: Design) -> Booster:
        require_extra(cls.kind, "xgboost", "boost")
        return Booster.of(files[FILE], design)

    def _settings(self, training: Training) -> dict[str, Any]:
        """XGBoost's parameters, with those of `xgboost.train`."""
        names = {field.name for field in dataclasses.fields(Boosted)} - _OWN_KEYS
        settings = {name: getattr(self, name) for name in names} | objective(len(training.rows.classes))
        return settings | {"seed": training.seed, "monotone_constraints": self._directions(training)}

    async def _weighted(self, training: Training) -> tuple[Table, Table | None]:
        """The rows to train on, and any that early stopping watches, with their classes weighted alike."""
        rows = for_training(training.rows)
        if self.scale_pos_weight != 1:
            _require_two_classes("scale_pos_weight", rows)
            rows = rows.map(reweighted, np.where(np.arange(2) == training.positive, self.scale_pos_weight, 1))
        if not (self.stops_early and training.stopping):
            return rows, None
        stopping = for_training(training.stopping)
        wanted, found = await together(class_weights("train-weights", table) for table in (rows, stopping))
        return rows, stopping.map(reweighted, wanted / wanted.sum() * found.sum() / np.where(found, found, 1))

    def _workers_needed(self, n_rows: int, size: int) -> int:
        available = capacity()
        needed = math.ceil(size / (memory.ONE_FIT * available.worker_memory))
        if needed > (available.workers if self.across_workers else 1):
            raise UnavailableError(
                f"Boosting {n_rows:,} rows needs about {format_bytes(size)}. A worker has "
                f"{format_bytes(available.worker_memory)}, of which {memory.ONE_FIT:.0%} can be used. "
                f"Give the workers more memory, undersample, or {self.memory_remedy}."
            )
        return needed

    def _directions(self, training: Training) -> tuple[int, ...] | None:
        """`monotone_constraints` as XGBoost takes them: for class 1, and for each of the design's columns."""
        if not (given := self.monotone_constraints):
            return None
        _require_two_classes("monotone_constraints", training.rows)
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


def _blocks(table: Table, sample: ImportanceSample | None) -> list[Lazy[Block]]:
    return sample.blocks(table) if sample else gather(_NAME, table)


def _require_two_classes(key: str, rows: Table) -> None:
    if len(rows.classes) > 2:
        raise JobError(f"{key} needs two classes, and there are {len(rows.classes)}. Remove it.")


def _feature_names(names: Sequence[str]) -> list[str]:
    """XGBoost refuses names that repeat, or that hold one of three characters."""
    allowed, seen = [], Counter[str]()
    for name in names:
        name = name.translate(str.maketrans({"[": "(", "]": ")", "<": " below "}))
        seen[name] += 1
        allowed.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return allowed
