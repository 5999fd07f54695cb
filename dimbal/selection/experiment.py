"""A comparison's data, folds and candidates, checked before any heavy work."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import methodcaller

import numpy as np

from dimbal import events
from dimbal.engine import together
from dimbal.errors import DataError
from dimbal.history.features import History
from dimbal.history.recipe import Recipe
from dimbal.metrics.context import MetricContext
from dimbal.metrics.rule import ThresholdRule
from dimbal.prepare.options import PrepareOptions
from dimbal.prepare.target_encoding import encoded_classes
from dimbal.read.dataset import Dataset
from dimbal.read.labels import check_class_sizes
from dimbal.selection.candidates import Candidate
from dimbal.selection.weights import with_unit_weights
from dimbal.split.base import Fold, Size, Splitter
from dimbal.split.calendar import Calendar, check_covered
from dimbal.table.clock import Clock
from dimbal.table.design import Design
from dimbal.table.table import Table


@dataclass(frozen=True)
class EvaluationProtocol:
    """How candidates are compared."""

    splitter: Splitter
    test_size: Size
    n_folds: int
    prepare: PrepareOptions
    context: MetricContext
    select_by: str
    threshold: ThresholdRule
    seed: int


@dataclass(frozen=True, eq=False)
class Experiment:
    dataset: Dataset
    protocol: EvaluationProtocol
    candidates: Sequence[Candidate]
    final: Fold
    folds: Sequence[Fold] = field(default_factory=list)
    calendar: Calendar | None = None  # if the data has days
    day_shares: Mapping[Fold, Mapping[int, float]] = field(default_factory=dict)
    history: History | None = None  # the rows behind the dataset's history features

    @property
    def recipe(self) -> Recipe | None:
        return self.history.recipe if self.history else None

    def context_of(self, fold: Fold) -> MetricContext:
        """What the metrics need to know of a fold's held-out rows."""
        return replace(self.protocol.context, day_shares=self.day_shares.get(fold, {}))

    def name_of(self, fold: Fold) -> str:
        return "the training rows" if fold is self.final else f"fold {self.folds.index(fold) + 1}"

    @property
    def design(self) -> Design:
        """The widest model input that any fold can have. A fold may see fewer levels."""
        options, layout = self.protocol.prepare, self.dataset.layout
        levels = tuple(min(len(known), options.max_levels) for known in layout.levels.values())
        n_encoded = len(options.encoded_columns(layout)) * len(encoded_classes(self.final.train.class_counts))
        return Design(len(layout.numeric) + n_encoded, levels, options.drop_first)

    def resampled_counts(self, candidate: Candidate, fold: Fold) -> np.ndarray:
        try:
            return candidate.sampler.built.expected_counts(fold.train.class_counts, fold.train.classes)
        except DataError as error:
            raise DataError(f"In {self.name_of(fold)}: {error} Or run without that sampler.") from None

    def distances_needed(self) -> int:
        samplers = {candidate.sampler for candidate in self.candidates}
        return sum(
            planned.n_pairs
            for sampler in samplers
            for fold in (self.final, *self.folds)
            for planned in sampler.built.searches(fold.train.class_counts, fold.train.classes)
        )


async def plan_experiment(
    dataset: Dataset,
    protocol: EvaluationProtocol,
    candidates: Sequence[Candidate],
    history: History | None = None,
) -> Experiment:
    check_class_sizes(dataset.classes, protocol.context.positive, dataset.declared.target, dataset.respelt)
    persist = methodcaller("persist_if_fits", "read", dataset.source.n_rows * dataset.bytes_per_row)
    table = await persist(dataset.table())
    final, folds = await protocol.splitter.split(table, protocol.test_size, protocol.n_folds, persist)
    if protocol.context.has_weights:
        final, *folds = await with_unit_weights([final, *folds], dataset.declared.weight)
    experiment = Experiment(dataset, protocol, candidates, final, folds, history=history)
    if dataset.clock:
        experiment = await _with_days(experiment, table, dataset.clock)
    for fold in (final, *folds):
        _check_classes(experiment, fold)
    # The fewest rows come first, so that a setting which suits them suits the others.
    for fold in sorted((*folds, final), key=lambda fold: fold.train.class_counts.min()):
        for candidate in candidates:
            experiment.resampled_counts(candidate, fold)
    return experiment


async def _with_days(experiment: Experiment, table: Table, clock: Clock) -> Experiment:
    calendar = await Calendar.of(table, clock) if clock.calendar else None
    if window := experiment.final.window:
        await check_covered(window, clock, calendar)
    if not calendar:
        return experiment
    folds = [experiment.final, *experiment.folds]
    shares = await together(calendar.day_shares(fold.held_out, fold.window) for fold in folds)
    return replace(experiment, calendar=calendar, day_shares=dict(zip(folds, shares, strict=True)))


def _check_classes(experiment: Experiment, fold: Fold) -> None:
    classes, is_test = fold.train.classes, fold is experiment.final
    name = experiment.name_of(fold)
    can_lower = not is_test and experiment.protocol.n_folds > 2
    remedy = "Lower cv.folds, change the split" if can_lower else "Change the split"
    needed = [experiment.protocol.context.positive] if len(classes) > 2 else [0, 1]
    for side, table in (("training", fold.train), ("test" if is_test else "validation", fold.held_out)):
        where = f"The {side} rows" + ("" if is_test else f" of {name}")
        for label in np.flatnonzero(table.class_counts == 0).tolist():
            if label in needed:
                total = experiment.dataset.classes.counts[:, label].sum()
                raise DataError(
                    f"{where} have 0 rows of class {classes[label]!r}, of {total:,} in the data. "
                    f"{remedy}, or bring more rows of that class."
                )
            events.note(f"{where} have no row of class {classes[label]!r}.")
