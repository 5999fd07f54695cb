"""A finished run's metrics, diagnostics and balanced training sets."""

import re
from collections.abc import Sequence
from typing import Any

from dimbal.job.stages.balanced import write_balanced
from dimbal.job.stages.reading import describe
from dimbal.selection.compare import Outcome, best_of
from dimbal.selection.experiment import Experiment
from dimbal.selection.fitting import counts_by_label, prepare_fold
from dimbal.selection.insight import influence
from dimbal.selection.verdict import comparison, verdict
from dimbal.storage import Location
from dimbal.table.block import RECORDS, Block


def metrics_of(experiment: Experiment, outcomes: Sequence[Outcome], best: Outcome) -> dict[str, Any]:
    protocol, final = experiment.protocol, experiment.final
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
                "cv": one.cv,
                "threshold": one.threshold and one.threshold.probability,
                "test": one.test,
                "test_uncalibrated": one.test_uncalibrated,
            }
            for one in outcomes
        ],
        "folds": [
            {"train": counts_by_label(fold.train), "validation": counts_by_label(fold.held_out)}
            for fold in experiment.folds
        ],
        "data": describe(experiment.dataset, experiment.recipe)
        | {"model_inputs": best.refit and best.refit.scorer.preparation.design.width},
    }


async def diagnostics_of(
    experiment: Experiment, outcomes: Sequence[Outcome], best: Outcome
) -> dict[str, Any]:
    """What the report draws, for the finalists."""
    assert best.refit
    return {
        "influence": await influence(experiment.final.train, best.refit.scorer, experiment.dataset.layout),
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
