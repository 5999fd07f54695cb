"""Cross-validate every candidate, choose on the folds, and only then measure on the test rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dimbal import events
from dimbal.metrics.assess import assess_folds, assess_test
from dimbal.metrics.calibration import Calibration
from dimbal.metrics.names import HIGHER_IS_BETTER
from dimbal.metrics.threshold import Cut
from dimbal.selection.candidates import Candidate
from dimbal.selection.experiment import Experiment
from dimbal.selection.fitting import Assignment, Checkpoints, Fit, Fitter
from dimbal.selection.held_out import HeldOutScores
from dimbal.table.rounds import together
from dimbal.table.table import Table

# Fits in a wave share their passes; between waves, results are saved and memory is freed.
_FITS_PER_WAVE = 36


@dataclass(eq=False)
class Outcome:
    candidate: Candidate
    calibration: Calibration
    cut: Cut | None
    cv: dict[str, dict[str, Any]]  # metric: its mean, std and value on each fold
    validation_curves: dict[str, Any]
    # The rest is for finalists only: each grid's best point, and every candidate without a grid.
    refit: Fit | None = None
    test_scores: Table | None = None
    test: dict[str, Any] | None = None
    test_uncalibrated: dict[str, Any] | None = None
    test_curves: dict[str, Any] = field(default_factory=dict)


async def compare(experiment: Experiment, checkpoints: Checkpoints) -> tuple[list[Outcome], Outcome]:
    """Every candidate's outcome, and the best."""
    fitter, final = Fitter(experiment, checkpoints), experiment.final
    outcomes: list[Outcome] = []
    refits: dict[Assignment, Fit] = {}
    scores = HeldOutScores(experiment)
    for wave in _in_waves(experiment.candidates, len(experiment.folds) + 1):
        # A candidate with no grid is a finalist whatever its folds say, so its refit can share their passes.
        sure = [(candidate, final) for candidate in wave if not candidate.is_searched]
        fits = await fitter.fit([(candidate, fold) for candidate in wave for fold in experiment.folds] + sure)
        refits |= {one: fits[one] for one in sure}
        with events.stage("validate"):
            await scores.add("validate-score", fits)
            outcomes += await together(_validate(experiment, one, scores) for one in wave)
            scores.forget_folds()

    families = dict.fromkeys(outcome.candidate.family for outcome in outcomes)
    select_by = experiment.protocol.select_by
    finalists = [best_of([o for o in outcomes if o.candidate.family == name], select_by) for name in families]
    searched = await fitter.fit([(one.candidate, final) for one in finalists if one.candidate.is_searched])
    with events.stage("evaluate"):
        await scores.add("evaluate-score", searched)
        for one in finalists:
            one.refit, one.test_scores = (
                (refits | searched)[one.candidate, final],
                scores[one.candidate, final],
            )
        await together(_test(experiment, one) for one in finalists)
    return outcomes, best_of(finalists, select_by)


def best_of(outcomes: Sequence[Outcome], metric: str) -> Outcome:
    """By the mean over the folds; the first listed of equals."""
    sign = 1 if HIGHER_IS_BETTER[metric] else -1
    return max(outcomes, key=lambda one: -np.inf if (mean := one.cv[metric]["mean"]) is None else sign * mean)


def _in_waves(candidates: Sequence[Candidate], fits_each: int) -> list[Sequence[Candidate]]:
    size = max(1, _FITS_PER_WAVE // fits_each)
    return [candidates[start : start + size] for start in range(0, len(candidates), size)]


async def _validate(experiment: Experiment, candidate: Candidate, scores: HeldOutScores) -> Outcome:
    protocol, context = experiment.protocol, experiment.protocol.context
    by_fold = [scores[candidate, fold] for fold in experiment.folds]
    found = await assess_folds(by_fold, context, protocol.threshold)
    if found.cut and found.cut.note:
        events.note(f"{candidate.name}: {found.cut.note}")
    measured = [name for name in HIGHER_IS_BETTER if name in found.folds[0]]
    cv = {name: _summary([fold[name] for fold in found.folds]) for name in measured}
    events.emit("validated", candidate=candidate.name, metric=protocol.select_by, **cv[protocol.select_by])
    return Outcome(candidate, found.calibration, found.cut, cv, found.curves)


async def _test(experiment: Experiment, outcome: Outcome) -> None:
    assert outcome.test_scores
    found = await assess_test(
        outcome.test_scores, experiment.protocol.context, outcome.calibration, outcome.cut
    )
    outcome.test, outcome.test_uncalibrated, outcome.test_curves = found


def _summary(folds: list[float | None]) -> dict[str, Any]:
    known = [value for value in folds if value is not None]
    mean, std = (float(np.mean(known)), float(np.std(known))) if known else (None, None)
    return {"mean": mean, "std": std, "folds": folds}
