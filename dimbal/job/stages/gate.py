"""Whether a run's model is good enough to promote."""

import json
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dimbal import events
from dimbal.engine import Constant
from dimbal.errors import DataError, JobError
from dimbal.formats import read_versioned
from dimbal.job.config.keys import Job
from dimbal.job.stages.history import frame_rows, lasting_filters, surveyed, with_history
from dimbal.job.stages.source_rows import source_rows
from dimbal.job.store.folder import RunFolder
from dimbal.metrics.estimates import Estimate
from dimbal.metrics.evaluate import evaluate
from dimbal.metrics.names import HIGHER_IS_BETTER
from dimbal.read.dataset import Dataset
from dimbal.selection.compare import Outcome
from dimbal.selection.experiment import Experiment
from dimbal.serving.frames import check_columns
from dimbal.serving.saved_model import SavedModel
from dimbal.split.base import Window
from dimbal.split.by_order import time_span
from dimbal.table.block import TIME, Block
from dimbal.table.spelling import label_key
from dimbal.training.scorer import scored

Check = dict[str, Any]  # its key, whether it passed, a message, and the figures behind that


async def judge_gate(
    job: Job, experiment: Experiment, best: Outcome, promoted: RunFolder | None
) -> dict[str, Any]:
    """Whether the gate passed, what it checked, and what it had to skip."""
    gate = job.gate
    assert gate and best.test
    checks = [_check_bound(key, limit, best.test) for key, limit in (gate.model_extra or {}).items()]
    skipped = []
    if promoted and (changed := _check_classes(experiment, promoted)):
        checks += changed
    elif gate.max_drop is not None:
        metric = gate.metric or experiment.protocol.select_by
        if not promoted:
            skipped.append("No model has been promoted yet, so gate.max_drop is skipped.")
        elif drop := await _check_drop(job, gate.max_drop, metric, experiment, best, promoted):
            checks += drop
        else:
            skipped.append(
                "No positive test row is later than the promoted model's training, "
                "so gate.max_drop is skipped."
            )
            events.note(skipped[0])
    n_passed = sum(check["passed"] for check in checks)
    if checks:
        summary = f"{n_passed} of {len(checks)} {'check' if len(checks) == 1 else 'checks'} passed."
    else:
        summary = "Nothing was checked" + (" but the classes." if promoted else ".")
    summary = " ".join([summary, *skipped])
    return {"passed": n_passed == len(checks), "checks": checks, "skipped": skipped, "summary": summary}


def _check_bound(key: str, limit: float, test: Estimate) -> Check:
    side, _, metric = key.partition("_")
    value = test.metrics[metric]
    shown = "undefined" if value is None else f"{value:.4g}"
    return {
        "key": key,
        "passed": value is not None and (value >= limit if side == "min" else value <= limit),
        "message": f"test {metric} is {shown}, and gate.{key} is {limit:g}",
        "metric": metric,
        "value": value,
        "limit": limit,
        "interval": test.intervals[metric],
    }


def _check_classes(experiment: Experiment, promoted: RunFolder) -> list[Check]:
    """Users of `latest` rely on `score` being the probability of the same class in every run."""
    try:
        old = read_versioned(promoted.root / "model/model.json")
    except (DataError, JobError) as error:
        return _not_comparable("classes", error)
    if not old:
        events.note(f"The promoted run {promoted.root.name} is gone, so its classes cannot be compared.")
        return []
    then, now = old["classes"], experiment.dataset.classes.labels
    positive_then, positive_now = then[old["positive_index"]], now[experiment.protocol.context.positive]
    if set(map(label_key, then)) != set(map(label_key, now)):
        change, remedy = f"the classes are {now}, and the promoted model's are {then}", "the labels corrected"
    elif label_key(positive_then) != label_key(positive_now):
        change = f"the positive class is {positive_now!r}, and the promoted model's is {positive_then!r}"
        remedy = f"data.positive = {json.dumps(positive_then, ensure_ascii=False)}"
    else:
        return []
    message = (
        f"{change}; delete this run's folder and submit again with {remedy} or, if the change is meant, "
        "after deleting `latest` too"
    )
    return [{"key": "classes", "passed": False, "message": message}]


def _not_comparable(key: str, error: Exception) -> list[Check]:
    message = (
        f"the promoted model cannot be compared ({error}); to replace it without a comparison, delete "
        "`latest` and this run's folder, and submit again"
    )
    return [{"key": key, "passed": False, "message": message}]


async def _check_drop(
    job: Job, limit: float, metric: str, experiment: Experiment, best: Outcome, promoted: RunFolder
) -> list[Check]:
    """Score both models on the test rows that are later than the promoted model's training rows."""
    context = experiment.protocol.context
    try:
        # A promoted refit has seen nearly all the test rows, and more recent ones than the new model has.
        is_refit = bool(job.output.refit and promoted.tested_model.exists())
        old = SavedModel.open(promoted.tested_model if is_refit else promoted.model)
        dataset = await _with_history_of(old, job, experiment)
        check_columns(dataset.source.schema.names, old.features)
        if list(map(label_key, old.index["classes"])) != list(map(label_key, dataset.classes.labels)):
            raise DataError("Its class labels are spelt differently, and sort in another order.")
        if old.index["trained_until"] is None:
            raise DataError("Its job had no data.time.")
    except (DataError, JobError) as error:
        return _not_comparable("max_drop", error)

    later = await experiment.final.held_out.where("gate", _is_after, old.index["trained_until"])
    if not later.class_counts[context.positive]:
        return []
    if experiment.calendar:
        window = experiment.final.window
        window = window and Window(max(window.start, old.index["trained_until"]), window.end, later)
        context = replace(context, day_shares=await experiment.calendar.day_shares(later, window))
    assert best.refit
    records = await source_rows("gate", later, dataset, old.features)
    old_scores = later.map(_scored_by, Constant(old), each=records)
    new_scores = later.map(scored, Constant(best.refit.scorer))
    [before] = await evaluate(old_scores, context, [(old.calibration, old.decision_threshold)])
    [after] = await evaluate(new_scores, context, [(best.calibration, best.threshold)])
    figures = {"key": "max_drop", "metric": metric, "limit": limit, "rows": later.n_rows}
    figures |= {"value": after[metric], "promoted_value": before[metric], "of_tested_model": is_refit}
    if before[metric] is None or after[metric] is None:
        message = f"{metric} is undefined for one of the two models"
        return [figures | {"passed": before[metric] is None, "message": message}]
    drop = (before[metric] - after[metric]) * (1 if HIGHER_IS_BETTER[metric] else -1)
    whose = "the promoted run's tested model's" if is_refit else "the promoted model's"
    message = (
        f"{metric} is {after[metric]:.4g} against {whose} {before[metric]:.4g} on "
        f"{later.n_rows:,} later rows, and gate.max_drop is {limit:g}"
    )
    return [figures | {"passed": drop <= limit, "message": message}]


async def _with_history_of(model: SavedModel, job: Job, experiment: Experiment) -> Dataset:
    """The dataset with the history features of the model's own recipe."""
    dataset, source = experiment.dataset, experiment.dataset.source
    if model.history and sorted(model.history.filters, key=str) != sorted(
        lasting_filters(job, source.schema), key=str
    ):
        raise DataError("Its history counted other rows, because its job had other data.filters.")
    if not model.history or model.history.recipe == experiment.recipe:
        return dataset
    recipe = model.history.recipe
    check_columns(source.schema.names, recipe.columns)
    history = await surveyed(source, recipe, frame_rows(source, recipe))
    if (first := (await time_span(experiment.final.held_out)).low[0]) < history.complete_from:
        raise DataError(f"Its history features need rows from {recipe.clock.spelt(first - recipe.lookback)}.")
    return replace(dataset, source=(await with_history(source, history, source.scratch / "gate"))[0])


def _is_after(block: Block, time: float) -> np.ndarray:
    return block.extras[TIME] > time


def _scored_by(block: Block, frame: pd.DataFrame, model: SavedModel) -> Block:
    return replace(block, numbers=model.log_odds(frame))
