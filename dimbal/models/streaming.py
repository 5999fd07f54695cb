"""Epochs over shuffled, class-mixed rows, for every model that learns a batch at a time."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np

from dimbal.engine import Capacity, Constant, Lazy, compute, persist, reserve_memory, run, task
from dimbal.errors import DataError
from dimbal.kernels.draws import derive_seed
from dimbal.models.base import Epoch, Fitted, Model, Training
from dimbal.models.gathered import for_training, gather
from dimbal.models.scores import class_losses
from dimbal.parameters import Count, NotNegative
from dimbal.table.block import Block
from dimbal.table.design import Design
from dimbal.table.table import Table, rows_per_block

T = TypeVar("T")

_WINDOW_CELLS = 2**22
_WINDOW_BLOCKS = 8
_WINDOWS_IN_ONE_TASK = 2
_FEWEST_ROWS_TO_STOP = 10  # of each class in the stopping slice; with fewer, the best epoch is luck


class Learner(ABC, Generic[T]):
    """A model in training. It is copied before it learns, so tasks can be run again."""

    scales_with_threads = False

    @abstractmethod
    def learn(self, block: Block, seed: int, threads: int) -> float:
        """Learn from shuffled rows. Returns their summed weighted loss, or 0 if that is not known."""

    @abstractmethod
    def result(self) -> T: ...


@dataclass(frozen=True)
class Schedule:
    epochs: int
    seed: int
    patience: int = 1
    tol: float = 0.0


class Streamed(Model):
    """A model that trains in epochs, and keeps the epoch that does best on validation rows.

    Parameters
    ----------
    early_stopping : bool
        Whether to set aside a tenth of the real training rows, stop when the loss on them stops falling, and
        keep the best epoch. If they hold fewer than 10 rows of a class, all epochs run and the last is kept.
    n_iter_no_change : int
        How many epochs without progress end the training.
    tol : float
        The share by which the validation loss must fall to count as progress.
    """

    early_stopping: bool = True
    n_iter_no_change: Count = 5
    tol: NotNegative = 1e-3

    @property
    def stops_early(self) -> bool:
        return self.early_stopping

    def memory_needed(self, n_rows: int, design: Design, n_classes: int, capacity: Capacity) -> int:
        columns = design.n_numeric + len(design.levels)
        return _windows(n_rows, rows_per_block(n_rows, columns), columns)[-1]

    async def _stream(self, learner: Learner[Fitted], epochs: int, training: Training) -> Fitted:
        schedule = Schedule(epochs, training.seed, self.n_iter_no_change, self.tol)
        stopping = for_training(training.stopping) if training.stopping and self.early_stopping else None
        columns = training.design.n_numeric + len(training.design.levels)
        name, rows = f"train-{self.kind}", for_training(training.rows)
        return await stream(name, learner, rows, columns, schedule, stopping, training.on_epoch)


def _windows(n_rows: int, block_rows: int, n_columns: int) -> tuple[int, bool, int]:
    """The rows in a window, whether one task takes all the windows, and the bytes that a task holds."""
    window = max(block_rows, min(_WINDOW_BLOCKS * block_rows, _WINDOW_CELLS // max(n_columns, 16)))
    small = n_rows <= _WINDOWS_IN_ONE_TASK * window
    # The pieces, their concatenation and its shuffle, taking numbers to be float64.
    return window, small, 3 * (n_rows if small else window) * (8 * n_columns + 18)


async def stream(
    name: str,
    learner: Learner[T],
    rows: Table,
    n_columns: int,
    schedule: Schedule,
    stopping: Table | None = None,
    on_epoch: Callable[[Epoch], None] = lambda epoch: None,
) -> T:
    """Train on one window of rows in each round, or on a small table in one task.

    With `stopping` rows, the learner's result must be a `Fitted`.
    """
    window, small, size = _windows(rows.n_rows, rows.block_rows, n_columns)
    async with reserve_memory(size) as thread_share:
        threads = await thread_share() if learner.scales_with_threads else 1
        tables = [replace(table, block_rows=window) for table in (rows, stopping) if table and table.n_rows]
        if not small:
            return await _epochs(name, learner, schedule, threads, on_epoch, *tables)
        shapes = [replace(table, blocks=[], counts=table.class_counts[None]) for table in tables]
        blocks = [gather(name, table) for table in tables]
        result, epochs = await compute(task(name, _in_one_task, learner, schedule, threads, shapes, *blocks))
    for epoch in epochs:
        on_epoch(epoch)
    return result


def _in_one_task(
    learner: Learner[T], schedule: Schedule, threads: int, shapes: list[Table], *blocks: list[Block]
) -> tuple[T, list[Epoch]]:
    tables = [
        replace(shape, blocks=[Constant(Block.concat(parts))], block_rows=shape.n_rows)
        for shape, parts in zip(shapes, blocks, strict=True)
    ]
    epochs: list[Epoch] = []
    algorithm = _epochs("train", learner, schedule, threads, epochs.append, *tables)
    return run(algorithm), epochs


@dataclass(frozen=True)
class _Progress:
    learner: Learner[Any]
    loss: float  # summed over this epoch so far, like `class_weights`
    class_weights: np.ndarray


async def _epochs(
    name: str,
    learner: Learner[T],
    schedule: Schedule,
    threads: int,
    on_epoch: Callable[[Epoch], None],
    rows: Table,
    stopping: Table | None = None,
) -> T:
    state: Lazy[_Progress] = Constant(_Progress(learner, 0.0, np.zeros(len(rows.classes))))
    best, lowest, without_progress = None, np.inf, 0
    can_stop = stopping and stopping.class_counts[rows.class_counts > 0].min() >= _FEWEST_ROWS_TO_STOP
    for number in range(1, schedule.epochs + 1):
        seed = derive_seed(schedule.seed, "epoch", number)
        windows = rows.shuffled(f"{name}-mix", seed).blocks
        for step, index in enumerate(np.random.default_rng(seed).permutation(len(windows))):
            arguments = derive_seed(seed, step), threads, step == 0
            state = await persist(task(name, _learn, state, windows[index], *arguments))
        losses = stopping and stopping.reduce(f"{name}-check", _losses, partial(np.sum, axis=0), state)
        epoch = await compute(task(f"{name}-epoch", _summary, state, losses, number))
        on_epoch(epoch)
        if can_stop:
            loss = epoch["validation_loss"]
            without_progress = 0 if loss < lowest * (1 - schedule.tol) else without_progress + 1
            if loss < lowest:
                best, lowest = state, loss
            if without_progress >= schedule.patience:
                break
    return await compute(task(f"{name}-result", _result, best or state))


def _learn(before: _Progress, block: Block, seed: int, threads: int, starts_epoch: bool) -> _Progress:
    learner, carried = copy.deepcopy(before.learner), not starts_epoch
    weights = block.class_weights(len(before.class_weights))
    loss = learner.learn(block, seed, threads) if weights.any() else 0.0
    if not np.isfinite(loss):
        raise DataError("Training diverged. Scale the features, or lower the learning rate.")
    return _Progress(learner, carried * before.loss + loss, carried * before.class_weights + weights)


def _losses(block: Block, progress: _Progress) -> Any:
    return class_losses(progress.learner.result().log_odds(block), block, len(progress.class_weights))


def _summary(progress: _Progress, held_out: np.ndarray | None, number: int) -> Epoch:
    shares = progress.class_weights / progress.class_weights.sum()
    epoch = {"epoch": number, "train_loss": float(progress.loss / progress.class_weights.sum())}
    if held_out is not None:
        # Classes count as they do in training. At the natural ratio, the loss would reward a balanced
        # model for forgetting the minority.
        losses, weights = held_out
        epoch["validation_loss"] = float(shares @ (losses / np.where(weights > 0, weights, 1)))
    return epoch


def _result(progress: _Progress) -> Any:
    return progress.learner.result()
