"""Cross-validate every candidate, choose on the folds, and only then measure on the test rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from dimbal import events
from dimbal.engine import memory, together
from dimbal.errors import JobError
from dimbal.metrics.assess import FoldScores, assess_folds, assess_test
from dimbal.metrics.calibration import Calibration
from dimbal.metrics.estimates import Estimate
from dimbal.metrics.names import HIGHER_IS_BETTER
from dimbal.metrics.quantile_map import Bands, QuantileMap
from dimbal.metrics.threshold import BUDGET_TOLERANCE, Threshold
from dimbal.metrics.validation_points import ValidationPoints
from dimbal.selection.candidates import Candidate
from dimbal.selection.comparison import is_tie
from dimbal.selection.experiment import EvaluationProtocol, Experiment
from dimbal.selection.fitting import Assignment, Checkpoints, Fit, Fitter
from dimbal.selection.held_out import HeldOutScores
from dimbal.selection.memory import check_memory
from dimbal.selection.weights import with_unit_weights
from dimbal.split.base import Fold
from dimbal.table.table import Table

T = TypeVar("T")

# Fits in a wave share their passes; between waves, results are saved and memory is freed.
_FITS_PER_WAVE = 36


@dataclass(eq=False)
class Outcome:
    candidate: Candidate
    calibration: Calibration
    threshold: Threshold | None
    cv: dict[str, dict[str, Any]]  # metric: its mean, std and value on each fold
    validation: dict[str, Any]  # the metrics at the threshold, of all folds together
    validation_curves: dict[str, Any]
    # The rest is for finalists only: each grid's best point, and every candidate without a grid.
    validation_points: ValidationPoints | None = None
    refit: Fit | None = None
    fold_fits: Mapping[Assignment, Fit] = field(default_factory=dict)
    test_scores: Table | None = None
    test: Estimate | None = None
    test_uncalibrated: dict[str, Any] | None = None
    test_curves: dict[str, Any] = field(default_factory=dict)


async def compare(experiment: Experiment, checkpoints: Checkpoints) -> tuple[list[Outcome], Outcome]:
    """Every candidate's outcome, and the best."""
    fitter, scores = Fitter(experiment, checkpoints), HeldOutScores(experiment)
    final, select_by = experiment.final, experiment.protocol.select_by
    outcomes: list[Outcome] = []
    finalists: dict[str, Outcome] = {}  # by family
    fits: dict[Assignment, Fit] = {}
    for wave in _in_waves(experiment.candidates, len(experiment.folds) + 1):
        # A candidate with no grid is a finalist whatever its folds say, so its refit can share their passes.
        refits = [(candidate, final) for candidate in wave if not candidate.is_searched]
        on_folds = [(candidate, fold) for candidate in wave for fold in experiment.folds]
        fits |= await fitter.fit(on_folds + refits)
        with events.stage("validate"):
            for one in await _validate(experiment, wave, fits, scores):
                events.emit("validated", candidate=one.candidate.name, metric=select_by, **one.cv[select_by])
                outcomes.append(one)
                family = one.candidate.family
                finalists[family] = best_of([finalists.get(family, one), one], select_by)
        fits = {key: fit for key, fit in fits.items() if finalists[key[0].family].candidate is key[0]}

    searched = [one for one in finalists.values() if one.candidate.is_searched]
    fits |= await fitter.fit([(one.candidate, final) for one in searched])
    with events.stage("evaluate"):
        # Calibration and thresholds must be on the scale of the refits, which were not known before.
        for points in _in_waves(searched, len(experiment.folds) + 1):
            again = await _validate(experiment, [one.candidate for one in points], fits, scores)
            for one, new in zip(points, again, strict=True):
                one.calibration, one.threshold = new.calibration, new.threshold
                one.validation, one.validation_curves = new.validation, new.validation_curves
                one.validation_points = new.validation_points
        for one in finalists.values():
            one.refit, one.test_scores = fits[one.candidate, final], scores[one.candidate, final]
            one.fold_fits = {(one.candidate, fold): fits[one.candidate, fold] for fold in experiment.folds}
            if one.threshold and one.threshold.note:
                events.note(f"{one.candidate.name}: {one.threshold.note}")
        await together(_test(experiment, one) for one in finalists.values())
    best = best_of(list(finalists.values()), select_by)
    _check_budget(best, experiment.protocol)
    return outcomes, best


async def trained_again(
    experiment: Experiment, best: Outcome, rows: Table, checkpoints: Checkpoints
) -> tuple[Experiment, Outcome]:
    """The best candidate fitted on other rows, with the folds' calibration and threshold on its own scale."""
    final = replace(experiment.final, train=rows)
    if experiment.protocol.context.has_weights:
        [final] = await with_unit_weights([final], experiment.dataset.declared.weight)
    experiment = replace(experiment, candidates=[best.candidate], final=final)
    check_memory(experiment)
    fits = await Fitter(replace(experiment, folds=[]), checkpoints).fit([(best.candidate, final)])
    with events.stage("validate"):
        fits |= best.fold_fits
        [outcome] = await _validate(experiment, [best.candidate], fits, HeldOutScores(experiment))
    _check_budget(outcome, experiment.protocol)
    if outcome.threshold and outcome.threshold.note:
        events.note(f"The refit of {best.candidate.name}: {outcome.threshold.note}")
    return experiment, replace(outcome, refit=fits[best.candidate, final])


def best_of(outcomes: Sequence[Outcome], metric: str) -> Outcome:
    """The best mean over the folds. Of those that tie, the simplest wins, and then the first listed."""
    means = {one: one.cv[metric]["mean"] for one in outcomes if one.cv[metric]["mean"] is not None}
    top = (max if HIGHER_IS_BETTER[metric] else min)(means.values(), default=0.0)
    tied = [one for one, mean in means.items() if is_tie(top, mean)]
    return min(tied or outcomes, key=lambda one: one.candidate.complexity)


def _check_budget(best: Outcome, protocol: EvaluationProtocol) -> None:
    """A model that gives its highest score to too many rows has no threshold within the budget."""
    if protocol.threshold.rule == "alerts" and best.threshold and best.threshold.note:
        budget = protocol.threshold.value_in(protocol.context)
        if budget and best.cv["alerts_per_day"]["mean"] > (1 + BUDGET_TOLERANCE) * budget:
            raise JobError(
                f"The best candidate, {best.candidate.name}, cannot keep to the alert budget. "
                f"{best.threshold.note} Raise the budget, or use a model with finer scores, such as boosted."
            )


def _in_waves(items: Sequence[T], fits_each: int) -> list[Sequence[T]]:
    size = max(1, _FITS_PER_WAVE // fits_each)
    return [items[start : start + size] for start in range(0, len(items), size)]


async def _validate(
    experiment: Experiment,
    candidates: Sequence[Candidate],
    fits: Mapping[Assignment, Fit],
    scores: HeldOutScores,
) -> list[Outcome]:
    """Measure each candidate's folds, on the scale of its refit or, if it has none yet, of its last fold."""
    fits = {key: fit for key, fit in fits.items() if key[0] in candidates}
    bands = Bands.for_rows(experiment.final.train.class_counts)

    async def on_training_rows(fold: Fold) -> dict[Assignment, np.ndarray]:
        scorers = {key: fit.scorer.scored for key, fit in fits.items() if key[1] is fold}
        found = await bands.quantiles("validate-quantiles", fold.train, list(scorers.values()))
        return dict(zip(scorers, found, strict=True))

    work: list[Any] = [on_training_rows(fold) for fold in dict.fromkeys(fold for _, fold in fits)]
    work.append(scores.add("validate-score", fits))
    *by_fold, _ = await together(work)
    train_quantiles = {key: found for of_fold in by_fold for key, found in of_fold.items()}

    async def on_one_scale(candidate: Candidate, fold: Fold) -> FoldScores:
        raw = scores[candidate, fold]
        of_last_fold = train_quantiles[candidate, experiment.folds[-1]]
        target = train_quantiles.get((candidate, experiment.final), of_last_fold)
        [held_out] = await bands.quantiles("validate-quantiles", raw)
        mapping = QuantileMap.between(bands, train_quantiles[candidate, fold], held_out, target)
        # Three passes read the mapped scores. No fit is running, so they may use that memory.
        n_bytes = len(fits) * raw.n_rows * (32 + 8 * len(target))
        mapped = await raw.map(mapping).persist_if_fits("validate-map", n_bytes, memory.WORK / 2)
        return FoldScores(raw, mapped, experiment.context_of(fold))

    async def outcome_of(candidate: Candidate) -> Outcome:
        by_fold = await together(on_one_scale(candidate, fold) for fold in experiment.folds)
        assessed = await assess_folds(by_fold, experiment.protocol.threshold)
        measured = [name for name in HIGHER_IS_BETTER if name in assessed.folds[0]]
        cv = {name: _summary([fold[name] for fold in assessed.folds]) for name in measured}
        points = assessed.points if (candidate, experiment.final) in fits else None
        return Outcome(
            candidate, assessed.calibration, assessed.threshold, cv, assessed.pooled, assessed.curves, points
        )

    outcomes = await together(map(outcome_of, candidates))
    scores.forget_folds()
    return outcomes


async def _test(experiment: Experiment, outcome: Outcome) -> None:
    assert outcome.test_scores
    context, seed = experiment.context_of(experiment.final), experiment.protocol.seed
    outcome.test, outcome.test_uncalibrated, outcome.test_curves = await assess_test(
        outcome.test_scores, context, outcome.calibration, outcome.threshold, seed
    )


def _summary(folds: list[float | None]) -> dict[str, Any]:
    known = [value for value in folds if value is not None]
    mean, std = (float(np.mean(known)), float(np.std(known))) if known else (None, None)
    return {"mean": mean, "std": std, "folds": folds}
