"""Prepare, resample and train, each inside its fold. Whatever two fits have in common is done once."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from dimbal import events
from dimbal.engine import Once, fits_in_memory, memory, together
from dimbal.kernels.draws import derive_seed
from dimbal.models.base import Epoch, Training, Unscaled
from dimbal.prepare.preparation import Preparation
from dimbal.sampling.baselines import Chain
from dimbal.sampling.context import SamplingContext, members_of
from dimbal.selection.candidates import Candidate, Choice
from dimbal.selection.experiment import Experiment
from dimbal.selection.insight import DensityGrid
from dimbal.split.base import Fold
from dimbal.split.stopping import stopping_slice
from dimbal.table.block import WEIGHT, Block
from dimbal.table.table import Table
from dimbal.training.scorer import Scorer

Assignment = tuple[Candidate, Fold]

_RARE_SHARE = 0.01


@dataclass(frozen=True)
class Fit:
    scorer: Scorer
    facts: dict[str, Any]  # "resampled_rows", "epochs" and, on the final fold, "picture"


class Checkpoints(Protocol):
    """Finished fits, kept so that a run that is cut short can resume."""

    def load(self, key: str) -> Fit | None: ...

    def save(self, key: str, fit: Fit) -> None: ...


@dataclass(frozen=True, eq=False)
class Prepared:
    """A fold's training rows, less the slice that early stopping takes, and what was learnt from them."""

    rows: Table
    stopping: Table | None
    preparation: Preparation
    context: SamplingContext


async def prepare(
    experiment: Experiment, fold: Fold, stops_early: bool, rows: Table | None = None
) -> Prepared:
    """`rows` stands in for the fold's own: the same ones, carrying more."""
    protocol, layout = experiment.protocol, experiment.dataset.layout
    seed = derive_seed(protocol.seed, experiment.name_of(fold))
    rows, stopping = rows or fold.train.map(Block.only_extras, WEIGHT), None
    if stops_early and (sliced := await stopping_slice(rows, seed)):
        rows, stopping = sliced.train, await sliced.held_out.compacted("prepare-stopping").persist("prepare")
    once, rarest = Once(), int(rows.class_counts.argmin())
    work: list[Any] = [Preparation.fit(rows, layout, protocol.prepare)]
    if rows.class_counts[rarest] <= _RARE_SHARE * rows.n_rows and experiment.distances_needed():
        work.append(members_of(rows, rarest, layout.width, once))  # The search would spend a pass on it.
    preparation, *_ = await together(work)
    context = SamplingContext(preparation.space, seed, len(layout.levels), unattended=True, once=once)
    return Prepared(rows, stopping, preparation, context)


class Fitter:
    def __init__(self, experiment: Experiment, checkpoints: Checkpoints) -> None:
        self._experiment, self._checkpoints = experiment, checkpoints
        self._once = Once()

    async def fit(self, assignments: Sequence[Assignment]) -> dict[Assignment, Fit]:
        fits = {one: fit for one in assignments if (fit := self._checkpoints.load(self._key(*one)))}
        if fits:
            events.emit("resumed", fits=len(fits))
        if missing := [one for one in assignments if one not in fits]:
            with events.stage("prepare"):
                await together(self._prepared(*one) for one in missing)
            with events.stage("resample"):
                await together(self._resampled(*one) for one in missing)
            with events.stage("train"):
                fits |= zip(missing, await together(self._train(*one) for one in missing), strict=True)
        return fits

    def _key(self, candidate: Candidate, fold: Fold) -> str:
        experiment = self._experiment
        return f"{experiment.candidates.index(candidate)}-{[experiment.final, *experiment.folds].index(fold)}"

    async def _prepared(self, candidate: Candidate, fold: Fold) -> Prepared:
        stops_early = candidate.model.built.stops_early
        return await self._once((fold, stops_early), lambda: prepare(self._experiment, fold, stops_early))

    async def _resampled(self, candidate: Candidate, fold: Fold) -> tuple[Table, dict[str, Any]]:
        prepared = await self._prepared(candidate, fold)
        return await self._once(
            (prepared, candidate.sampler), lambda: self._resample(prepared, candidate.sampler, fold)
        )

    async def _resample(
        self, prepared: Prepared, sampler: Choice[Chain], fold: Fold
    ) -> tuple[Table, dict[str, Any]]:
        rows = await sampler.built.resample(prepared.rows, prepared.context)
        if rows.n_rows <= prepared.rows.n_rows / 4:  # Training need not sift the whole table in every pass.
            rows = rows.compacted("resample")
            share = memory.UNDERSAMPLED / (len(self._experiment.folds) + 1)
            if fits_in_memory(rows.n_rows * self._experiment.dataset.bytes_per_row, share):
                rows = await rows.persist("resample")
        facts: dict[str, Any] = {"resampled_rows": counts_by_label(rows)}
        if fold is self._experiment.final:
            events.emit(
                "balance",
                sampler=sampler.name,
                before=counts_by_label(prepared.rows),
                after=counts_by_label(rows),
            )
            picture = await self._once(
                (prepared, "picture"), lambda: DensityGrid.of(prepared.rows, prepared.preparation)
            )
            facts["picture"] = await picture.draw(rows)
        return rows, facts

    async def _train(self, candidate: Candidate, fold: Fold) -> Fit:
        experiment = self._experiment
        prepared, (rows, facts) = (
            await self._prepared(candidate, fold),
            await self._resampled(candidate, fold),
        )
        preparation, epochs = prepared.preparation, list[Epoch]()

        def on_epoch(epoch: Epoch) -> None:
            epochs.append(epoch)
            events.emit("epoch", candidate=candidate.name, fold=experiment.name_of(fold), **epoch)

        training = Training(
            rows=rows.map(preparation.apply),
            design=preparation.design,
            seed=derive_seed(prepared.context.seed, "model"),
            stopping=prepared.stopping and prepared.stopping.map(preparation.apply),
            on_epoch=on_epoch,
            unscaled=Unscaled(rows.map(preparation.apply_to_codes), **vars(preparation.scaling)),
        )
        fitted = await candidate.model.built.train(training)
        scorer = Scorer(preparation, candidate.model.kind, fitted, experiment.protocol.context.positive)
        fit = Fit(scorer, facts | {"epochs": epochs})
        self._checkpoints.save(self._key(candidate, fold), fit)
        return fit


def counts_by_label(table: Table) -> dict[str, int]:
    return dict(zip(map(str, table.classes), table.class_counts.tolist(), strict=True))
