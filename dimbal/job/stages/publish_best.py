"""Writes the best candidate's model and test scores."""

from typing import Any

import pyarrow as pa

from dimbal import events
from dimbal.engine import together
from dimbal.job.config.keys import Job
from dimbal.job.stages.history import lasting_filters
from dimbal.job.stages.predictions import write_test_scores
from dimbal.job.store.folder import RunFolder
from dimbal.job.store.trained import VALIDATION_POINTS
from dimbal.read.filters import parse_filters
from dimbal.selection.compare import Outcome
from dimbal.selection.experiment import Experiment
from dimbal.serving.decision import Decision
from dimbal.serving.history import ModelHistory
from dimbal.serving.profile import Profile
from dimbal.serving.saved_model import save_model
from dimbal.serving.values import ModelValues
from dimbal.split.by_order import time_span
from dimbal.storage import Location


async def publish_best(root: Location, job: Job, experiment: Experiment, best: Outcome) -> None:
    dataset, declared = experiment.dataset, experiment.dataset.declared
    assert best.test_scores
    labels = pa.array(dataset.classes.labels).cast(dataset.source.schema.field(declared.target).type)
    decision = Decision(best.calibration, best.threshold, labels)
    scores = write_test_scores(root / "predictions", best.test_scores, dataset, decision)
    await together([scores, save_best(RunFolder(root).model, job, experiment, best)])


async def save_best(folder: Location, job: Job, experiment: Experiment, best: Outcome, **facts: Any) -> None:
    dataset, declared = experiment.dataset, experiment.dataset.declared
    assert best.refit
    profile = await Profile.of(experiment.final.train, dataset.layout, best.refit.scorer.preparation)
    history, source = None, dataset.source
    if experiment.history:
        history = await ModelHistory.of(experiment.history, lasting_filters(job, source.schema))
        if history.filters:
            kinds = " and ".join(map(str, parse_filters(history.filters)))
            events.note(f"In scoring too, the model's history counts only rows with {kinds}.")
    if best.threshold and best.validation_points:
        (folder / VALIDATION_POINTS).write_bytes(best.validation_points.to_bytes())
    used = {*dataset.layout.numeric, *dataset.layout.levels, *(history.columns if history else ())}
    used |= {declared.amount, declared.weight}
    save_model(
        folder,
        best.refit.scorer,
        dataset.layout,
        best.calibration,
        best.threshold,
        profile,
        history,
        ModelValues.to_json(source, used),
        candidate=best.candidate.name,
        target=declared.target,
        classes=dataset.classes.labels,
        ids=declared.id,
        csv=dataset.source.csv.for_scoring(),
        decimal_commas=dataset.source.decimal_commas,
        trained_until=(await time_span(experiment.final.train)).high[0] if declared.time else None,
        **facts,
    )
