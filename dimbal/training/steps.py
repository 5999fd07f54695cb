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

import numpy as np

from dimbal.engine import Constant, Lazy, Once, together
from dimbal.kernels.draws import derive_seed
from dimbal.models.base import Epoch, Model, Training, Unscaled
from dimbal.prepare.cross_fitting import CrossFitted, LabelCounts, with_cross_fitted, with_real_codes
from dimbal.prepare.options import PrepareOptions
from dimbal.prepare.preparation import Preparation
from dimbal.sampling.base import Step
from dimbal.sampling.context import SamplingContext, members_of
from dimbal.split.stopping import stopping_slice
from dimbal.table.block import Block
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
    layout: Layout
    cross_fitted: Lazy[CrossFitted] | None = None  # stands in for `preparation.encoded` in `rows`

    async def resample(self, sampler: Step) -> TrainingSet:
        return replace(self, rows=await sampler.resample(self.rows, self.context))

    async def train(
        self, model: Model, seed: int, on_epoch: Callable[[Epoch], None], positive: int = 1
    ) -> Scorer:
        """`positive` is the position of the class that a two-class score is for."""
        preparation, design, scaling = self.preparation, self.preparation.design, self.preparation.scaling
        plain, added = replace(preparation, encoded={}), (0, design.n_numeric - len(scaling.fill))
        training = Training(
            rows=self._prepared(plain.apply),
            design=design,
            seed=seed,
            stopping=self.stopping and self.stopping.map(_applied, Constant(preparation)),
            on_epoch=on_epoch,
            unscaled=Unscaled(
                self._prepared(plain.apply_to_codes),
                fill=np.pad(scaling.fill, added),
                centre=np.pad(scaling.centre, added),
                spread=np.pad(scaling.spread, added, constant_values=1),
            ),
            input_names=preparation.input_names(self.layout),
            numeric_names=[str(name) for name in self.layout.numeric],
            positive=positive,
            once=lambda key, work: self.context.once((self.rows, seed, key), work),
        )
        return Scorer(preparation, model.kind, await model.train(training), positive)

    def _prepared(self, apply: Callable[[Block], Block]) -> Table:
        rows = self.rows.map(apply)
        return rows.map(with_cross_fitted, self.cross_fitted) if self.cross_fitted else rows


async def prepare(
    rows: Table,
    layout: Layout,
    options: PrepareOptions,
    seed: int,
    *,
    stops_early: bool = False,
    stopping: Table | None = None,
    searches_neighbors: bool = False,
    ordered: bool = False,
) -> TrainingSet:
    """Set rows aside for early stopping, unless `stopping` gives some, and learn from the rest.

    If a sampler `searches_neighbors`, a rare class is gathered in the same pass, which saves the search one.
    The target encoding of a row uses only earlier rows if the rows are `ordered`, by their times if they
    carry any. Otherwise it uses the rows of other groups, if they carry any.
    """
    if stops_early and not stopping:
        rows, stopping = await split_for_stopping(rows, seed)
    once, rarest = Once(), int(rows.class_counts.argmin())
    if options.encoded_columns(layout):
        rows = rows.map(with_real_codes)
    work: list[Any] = [_learn(rows, layout, options, seed, ordered)]
    if searches_neighbors and rows.class_counts[rarest] <= _RARE_SHARE * rows.n_rows:
        work.append(members_of(rows, rarest, layout.width, once))
    if stopping:
        work.append(stopping.compacted("prepare-stopping").persist("prepare"))
    (preparation, cross_fitted), *persisted = await together(work)
    context = SamplingContext(preparation.space, seed, len(layout.levels), unattended=True, once=once)
    return TrainingSet(rows, stopping and persisted[-1], preparation, context, layout, cross_fitted)


async def split_for_stopping(rows: Table, seed: int) -> tuple[Table, Table | None]:
    """The rows to train on, and those that early stopping watches: None if there are too few to spare."""
    fold = await stopping_slice(rows, seed)
    return (fold.train, fold.held_out) if fold else (rows, None)


async def _learn(
    rows: Table, layout: Layout, options: PrepareOptions, seed: int, ordered: bool
) -> tuple[Preparation, Lazy[CrossFitted] | None]:
    if not (columns := options.encoded_columns(layout)):
        return await Preparation.fit(rows, layout, options), None
    work: list[Any] = [
        Preparation.fit(rows, layout, options),
        LabelCounts.of(rows, columns, derive_seed(seed, "encoding"), ordered),
    ]
    preparation, counts = await together(work)
    encoded, cross_fitted = await counts.encode(preparation.levels)
    return replace(preparation, encoded=encoded), cross_fitted


def _applied(block: Block, preparation: Preparation) -> Block:
    return preparation.apply(block)
