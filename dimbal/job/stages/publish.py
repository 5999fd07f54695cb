"""A finished run's metrics, diagnostics and balanced training sets."""

import re
from collections.abc import Sequence
from typing import Any

from dimbal.engine import together
from dimbal.job.config.keys import EvaluateOptions
from dimbal.job.stages.balanced import write_balanced
from dimbal.job.stages.reading import describe
from dimbal.job.stages.source_rows import source_rows
from dimbal.metrics.estimates import SMALL_BELOW, default_period, estimate_by_period
from dimbal.metrics.names import TITLES
from dimbal.selection.compare import Outcome, best_of
from dimbal.selection.experiment import Experiment
from dimbal.selection.fitting import Fit, counts_by_label, prepare_fold
from dimbal.selection.insight import influence
from dimbal.selection.rule_check import rule_check
from dimbal.selection.segments import MOST_SEGMENTS, segments_of
from dimbal.selection.verdict import comparison, verdict
from dimbal.serving.profile import score_profile
from dimbal.split.windows import windows_of
from dimbal.storage import Location
from dimbal.table.block import RECORDS, Block


async def metrics_of(
    experiment: Experiment, options: EvaluateOptions, outcomes: Sequence[Outcome], best: Outcome
) -> dict[str, Any]:
    protocol, final = experiment.protocol, experiment.final
    work: list[Any] = [
        _segments(experiment, options, best),
        _periods(experiment, options, best),
        _windows(experiment),
    ]
    segments, (period, periods), windows = await together(work)
    return {
        "rows": {"train": counts_by_label(final.train), "test": counts_by_label(final.held_out)},
        "positive": str(final.train.classes[protocol.context.positive]),
        "select_by": protocol.select_by,
        "best": best.candidate.name,
        "verdict": verdict(outcomes, best, protocol.select_by),
        "comparison": comparison(outcomes, best, protocol.select_by),
        "candidates": [
            {
                "name": one.candidate.name,
                "sampler": one.candidate.sampler.name,
                "model": one.candidate.model.name,
                "grid": {"sampler": one.candidate.sampler.point, "model": one.candidate.model.point},
                "resampled_rows": one.refit and one.refit.facts["resampled_rows"],
                "rows_used": one.refit and _rows_used(one.refit),
                "cv": one.cv,
                "threshold": one.threshold and one.threshold.probability,
                "rule": rule_check(one, protocol),
                "validation": one.test
                and {name: one.validation[name] for name in TITLES if name in one.validation},
                "test": one.test and one.test.metrics,
                "test_intervals": one.test and one.test.intervals,
                "test_difference": one.test.minus(best.test)
                if one.test and best.test and one is not best
                else None,
                "test_uncalibrated": one.test_uncalibrated,
            }
            for one in outcomes
        ],
        "evaluation": _settings(experiment),
        "segments": segments,
        "period": period,
        "periods": periods,
        "windows": windows,
        "folds": [
            {"train": counts_by_label(fold.train), "validation": counts_by_label(fold.held_out)}
            for fold in experiment.folds
        ],
        "data": describe(experiment.dataset, experiment.recipe)
        | {"model_inputs": best.refit and best.refit.scorer.preparation.design.width},
    }


def _settings(experiment: Experiment) -> dict[str, Any]:
    """What a reader needs to know to interpret the metrics."""
    context = experiment.context_of(experiment.final)
    validation_days = round(sum(experiment.context_of(fold).n_days for fold in experiment.folds), 9)
    return {
        "alerts_per_day": context.alerts_per_day,
        "false_positive_rate": context.false_positive_rate,
        "days": {"validation": validation_days, "test": context.n_days} if context.has_days else None,
        "weighted": context.has_weights,
        "resampled": "groups" if context.has_groups else "rows",
        "small_below": SMALL_BELOW,
        "most_segments": MOST_SEGMENTS,
    }


async def _segments(experiment: Experiment, options: EvaluateOptions, best: Outcome) -> dict[str, Any]:
    assert best.test_scores
    if not (columns := list(dict.fromkeys(options.by))):
        return {}
    frames = await source_rows("segments", best.test_scores, experiment.dataset, columns)
    found = await together(segments_of(experiment, best, column, frames) for column in columns)
    return dict(zip(columns, found, strict=True))


async def _periods(
    experiment: Experiment, options: EvaluateOptions, best: Outcome
) -> tuple[str | None, dict[str, Any]]:
    assert best.test_scores
    context, rule = experiment.context_of(experiment.final), (best.calibration, best.threshold)
    if not context.has_days:
        return None, {}
    period = options.period or default_period(context.day_shares)
    found = await estimate_by_period(best.test_scores, context, rule, experiment.protocol.seed, period)
    return period, {start: one.summary() for start, one in found.items()}


async def _windows(experiment: Experiment) -> dict[str, Any] | None:
    if not (clock := experiment.dataset.clock):
        return None
    return await windows_of(experiment.final, experiment.folds, experiment.protocol.splitter, clock)


def _rows_used(fit: Fit) -> int:
    return fit.scorer.fitted.rows_used or sum(fit.facts["resampled_rows"].values())


async def diagnostics_of(
    experiment: Experiment, outcomes: Sequence[Outcome], best: Outcome
) -> dict[str, Any]:
    """What the report draws, for the finalists, and what `dimbal monitor` compares scores with."""
    assert best.refit
    work: list[Any] = [
        influence(experiment.final.train, best.refit.scorer, experiment.dataset.layout),
        scores_of(experiment, best),
    ]
    influences, scores = await together(work)
    return {
        "influence": influences,
        "scores": scores,
        "candidates": {
            one.candidate.name: {
                "validation": one.validation_curves,
                "test": one.test_curves,
                "epochs": one.refit.facts["epochs"],
                "picture": one.refit.facts["picture"],
            }
            for one in outcomes
            if one.refit
        },
    }


async def scores_of(experiment: Experiment, best: Outcome) -> dict[str, Any]:
    """Of the test rows, because some models score their own training rows quite differently."""
    assert best.refit
    rows, layout = experiment.final.held_out, experiment.dataset.layout
    return await score_profile(rows, layout, best.refit.scorer, best.calibration)


async def publish_balanced(root: Location, experiment: Experiment, outcomes: Sequence[Outcome]) -> None:
    """Write each sampler's training set, at its best grid point.

    Training does not carry the input's columns, so the split and resampling are repeated with them.
    """
    protocol, dataset = experiment.protocol, experiment.dataset
    train = (await protocol.splitter.hold_out(dataset.table(with_records=True), protocol.test_size)).train
    real = await prepare_fold(experiment, experiment.final, rows=train.map(Block.only_extras, RECORDS))
    for name in dict.fromkeys(one.candidate.sampler.name for one in outcomes):
        chosen = best_of([one for one in outcomes if one.candidate.sampler.name == name], protocol.select_by)
        resampled = await real.resample(chosen.candidate.sampler.built)
        folder = root / "balanced" / re.sub(r"[^\w.-]+", "_", name).strip("_")
        await write_balanced(resampled.rows, dataset, protocol.seed, folder)
