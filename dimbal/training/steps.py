"""The steps from training rows to a fitted model, in their order.

`prepare` learns from the real rows. Its result is then resampled and trained on:

    training_set = await prepare(rows, layout, options, seed, stops_early=model.stops_early)
    training_set = await training_set.resample(sampler)
    scorer = await training_set.train(model, seed)

They are separate calls so that a job can prepare a fold once for all samplers, and resample it once for all
models. A new step that learns from a fold's real rows belongs in `prepare`.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from dimbal.engine import Once, together
from dimbal.models.base import Epoch, Model, Training, Unscaled
from dimbal.prepare.options import PrepareOptions
from dimbal.prepare.preparation import Preparation
from dimbal.sampling.base import Step
from dimbal.sampling.context import SamplingContext, members_of
from dimbal.split.stopping import stopping_slice
from dimbal.table.layout import Layout
from dimbal.table.table import Table
from dimbal.training.scorer import Scorer

_RARE_SHARE = 0.01


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Rows to train on, still in the input's units, and what was learnt from the real ones."""

    rows: Table
    stopping: Table | None  # real rows for early stopping, which `rows` lacks
    preparation: Preparation
    context: SamplingContext

    async def resample(self, sampler: Step) -> TrainingSet:
        return replace(self, rows=await sampler.resample(self.rows, self.context))

    async def train(
        self, model: Model, seed: int, on_epoch: Callable[[Epoch], None], positive: int = 1
    ) -> Scorer:
        """`positive` is the position of the class that a two-class score is for."""
        preparation = self.preparation
        training = Training(
            rows=self.rows.map(preparation.apply),
            design=preparation.design,
            seed=seed,
            stopping=self.stopping and self.stopping.map(preparation.apply),
            on_epoch=on_epoch,
            unscaled=Unscaled(self.rows.map(preparation.apply_to_codes), **vars(preparation.scaling)),
        )
        return Scorer(preparation, model.kind, await model.train(training), positive)


async def prepare(
    rows: Table,
    layout: Layout,
    options: PrepareOptions,
    seed: int,
    *,
    stops_early: bool = False,
    stopping: Table | None = None,
    searches_neighbors: bool = False,
) -> TrainingSet:
    """Set rows aside for early stopping, unless `stopping` gives some, and learn from the rest.

    If a sampler `searches_neighbors`, a rare class is gathered in the same pass, which saves the search one.
    """
    if stops_early and not stopping:
        rows, stopping = await split_for_stopping(rows, seed)
    once, rarest = Once(), int(rows.class_counts.argmin())
    work: list[Any] = [Preparation.fit(rows, layout, options)]
    if searches_neighbors and rows.class_counts[rarest] <= _RARE_SHARE * rows.n_rows:
        work.append(members_of(rows, rarest, layout.width, once))
    if stopping:
        work.append(stopping.compacted("prepare-stopping").persist("prepare"))
    preparation, *persisted = await together(work)
    context = SamplingContext(preparation.space, seed, len(layout.levels), unattended=True, once=once)
    return TrainingSet(rows, stopping and persisted[-1], preparation, context)


async def split_for_stopping(rows: Table, seed: int) -> tuple[Table, Table | None]:
    """The rows to train on, and those that early stopping watches: None if there are too few to spare."""
    fold = await stopping_slice(rows, seed)
    return (fold.train, fold.held_out) if fold else (rows, None)
