"""Fits candidates on folds. Work that two fits have in common is done once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

from dimbal import events
from dimbal.engine import Once, fits_in_memory, memory, together
from dimbal.kernels.draws import derive_seed
from dimbal.models.base import Epoch, Model
from dimbal.sampling.baselines import Chain
from dimbal.sampling.context import SharedSearches
from dimbal.selection.candidates import Candidate, Choice
from dimbal.selection.experiment import Experiment
from dimbal.selection.insight import DensityGrid
from dimbal.split.base import Fold
from dimbal.table.block import GROUP, TIME, WEIGHT, Block
from dimbal.table.table import Table
from dimbal.training.scorer import Scorer
from dimbal.training.steps import TrainingSet, prepare

Assignment = tuple[Candidate, Fold]
# For the report: "resampled_rows", "epochs", "notes" and, on the final fold, "real_rows" and "picture".
Facts = dict[str, Any]


@dataclass(frozen=True)
class Fit:
    scorer: Scorer
    facts: Facts


class Checkpoints(Protocol):
    """Finished fits, saved so that a resumed run or a later job need not make them again."""

    def load(self, key: str, model: Model) -> Fit | None: ...

    def save(self, key: str, model: Model, fit: Fit) -> None: ...


async def prepare_fold(
    experiment: Experiment, fold: Fold, stops_early: bool = False, rows: Table | None = None
) -> TrainingSet:
    """`rows`, if given, are the fold's training rows with other extras."""
    order, extras = experiment.protocol.splitter.order, [WEIGHT]
    if experiment.protocol.prepare.encoded_columns(experiment.dataset.layout):
        extras.append(TIME if order == "time" else GROUP)
    return await prepare(
        rows or fold.train.map(Block.only_extras, *extras),
        experiment.dataset.layout,
        experiment.protocol.prepare,
        derive_seed(experiment.protocol.seed, experiment.name_of(fold)),
        stops_early=stops_early,
        searches_neighbors=experiment.distances_needed() > 0,
        ordered=order is not None,
    )


class Fitter:
    def __init__(self, experiment: Experiment, checkpoints: Checkpoints) -> None:
        self._experiment, self._checkpoints = experiment, checkpoints
        self._once, self._searches = Once(), SharedSearches()
        candidates = experiment.candidates
        self._n_fits = len(candidates) * len(experiment.folds) + len({one.family for one in candidates})
        self._n_done = 0
        self._balances: set[tuple[Choice[Chain], bool]] = set()  # those that have been announced

    async def fit(self, assignments: Sequence[Assignment]) -> dict[Assignment, Fit]:
        saved = {pair: self._checkpoints.load(self._key(*pair), pair[0].model.built) for pair in assignments}
        fits = {pair: fit for pair, fit in saved.items() if fit}
        if fits:
            events.emit("resumed", fits=len(fits))
        for pair, fit in fits.items():
            self._replay(*pair, fit.facts)
        missing = [pair for pair in assignments if pair not in fits]
        self._n_done += len(fits)
        events.emit("fitting", done=self._n_done, under_way=len(missing), total=self._n_fits)
        if missing:
            with events.stage("prepare"):
                await together(self._prepared(*pair) for pair in missing)
            with events.stage("resample"):
                await together(self._resampled(*pair) for pair in missing)
            with events.stage("train"):
                fits |= zip(missing, await together(self._train(*pair) for pair in missing), strict=True)
        return fits

    def _key(self, candidate: Candidate, fold: Fold) -> str:
        experiment = self._experiment
        return f"{candidate.fingerprint}-{[experiment.final, *experiment.folds].index(fold)}"

    def _replay(self, candidate: Candidate, fold: Fold, facts: Facts) -> None:
        """Send the events that making the fit would have sent."""
        for message in facts["notes"]:
            events.note(message)
        self._announce_balance(candidate, facts)
        for epoch in facts["epochs"]:
            self._announce_epoch(candidate, fold, epoch)

    def _announce_balance(self, candidate: Candidate, facts: Facts) -> None:
        key = candidate.sampler, candidate.model.built.stops_early
        if "real_rows" in facts and key not in self._balances:
            self._balances.add(key)
            before, after = facts["real_rows"], facts["resampled_rows"]
            events.emit("balance", sampler=candidate.sampler.name, before=before, after=after)

    def _announce_epoch(self, candidate: Candidate, fold: Fold, epoch: Epoch) -> None:
        events.emit("epoch", candidate=candidate.name, fold=self._experiment.name_of(fold), **epoch)

    async def _prepared(self, candidate: Candidate, fold: Fold) -> TrainingSet:
        key = fold, candidate.model.built.stops_early
        return await self._once(key, lambda: prepare_fold(self._experiment, *key))

    async def _resampled(self, candidate: Candidate, fold: Fold) -> tuple[TrainingSet, Facts]:
        key = await self._prepared(candidate, fold), candidate.sampler
        resampled, facts = await self._once(key, lambda: self._resample(*key, fold))
        self._announce_balance(candidate, facts)
        return resampled, facts

    async def _resample(
        self, real: TrainingSet, sampler: Choice[Chain], fold: Fold
    ) -> tuple[TrainingSet, Facts]:
        notes: list[str] = []
        sharing = replace(real, context=real.context.sharing(self._searches, real.rows))
        resampled = await events.keeping_notes(sharing.resample(sampler.built), notes)
        rows = resampled.rows
        if rows.n_rows <= real.rows.n_rows / 4:  # Spare training a read of the whole table in every pass.
            rows = rows.compacted("resample")
            share = memory.UNDERSAMPLED / (len(self._experiment.folds) + 1)
            if fits_in_memory(rows.n_rows * self._experiment.dataset.bytes_per_row, share):
                rows = await rows.persist("resample")
        facts: Facts = {"resampled_rows": counts_by_label(rows), "notes": notes}
        if fold is self._experiment.final:
            facts["real_rows"] = counts_by_label(real.rows)
            grid = await self._once((real, "picture"), lambda: DensityGrid.of(real.rows, real.preparation))
            facts["picture"] = await grid.draw(rows)
        return replace(resampled, rows=rows), facts

    async def _train(self, candidate: Candidate, fold: Fold) -> Fit:
        experiment, epochs = self._experiment, list[Epoch]()
        resampled, facts = await self._resampled(candidate, fold)

        def on_epoch(epoch: Epoch) -> None:
            epochs.append(epoch)
            self._announce_epoch(candidate, fold, epoch)

        seed, positive = derive_seed(resampled.context.seed, "model"), experiment.protocol.context.positive
        notes, training = [*facts["notes"]], resampled.train(candidate.model.built, seed, on_epoch, positive)
        scorer = await events.keeping_notes(training, notes)
        fit = Fit(scorer, facts | {"epochs": epochs, "notes": notes})
        self._checkpoints.save(self._key(candidate, fold), candidate.model.built, fit)
        self._n_done += 1
        events.emit("fitted", done=self._n_done)
        return fit


def counts_by_label(table: Table) -> dict[str, int]:
    return dict(zip(map(str, table.classes), table.class_counts.tolist(), strict=True))
