"""`output.refit`: the best candidate is trained once more, through the newest labelled rows, and ships."""

from typing import Any

import numpy as np
import pandas as pd

from dimbal import events
from dimbal.engine import compute, memory, task, together, tree_reduce
from dimbal.job.config.keys import Job
from dimbal.job.stages.publish import scores_of
from dimbal.job.stages.publish_best import save_best
from dimbal.job.store.checkpoints import StoredFits
from dimbal.job.store.folder import RunFolder
from dimbal.selection.compare import Outcome, trained_again
from dimbal.selection.experiment import Experiment
from dimbal.selection.fitting import counts_by_label
from dimbal.split.by_order import time_span
from dimbal.split.timeline import Point, Timeline
from dimbal.table.clock import Clock
from dimbal.table.table import Table


async def publish_refit(
    folder: RunFolder,
    job: Job,
    experiment: Experiment,
    best: Outcome,
    metrics: dict[str, Any],
    diagnostics: dict[str, Any],
) -> None:
    """Put the refit in the tested model's place, and record that in `metrics` and `diagnostics`."""
    dataset, n_tested = experiment.dataset, experiment.final.train.n_rows
    rows = await _labelled_rows(job, experiment)
    if rows.n_rows <= n_tested:
        events.note("No more rows are old enough for their labels to be known, so the tested model ships.")
        return
    # The folds' rows are still held, so these get half of the input's share.
    rows = await rows.persist_if_fits("read", dataset.source.n_rows * dataset.bytes_per_row, memory.TABLE / 2)
    # An attempt on a later date may find more rows old enough.
    checkpoints = StoredFits(dataset.source.scratch / f"refit-{rows.n_rows}", dataset.layout)
    experiment, shipped = await trained_again(experiment, best, rows, checkpoints)
    with events.stage("publish"):
        for file in folder.model.files():
            (folder.tested_model / file.name).write_bytes(file.read_bytes())
        await save_best(folder.model, job, experiment, shipped, refit=True)
    first = last = None
    if clock := dataset.clock:
        span = await time_span(rows)
        first, last = (
            clock.spelt(end.item()) if clock.calendar else end.item() for end in (span.low, span.high)
        )
        metrics["windows"]["trained_until"] = last
    threshold = shipped.threshold and shipped.threshold.probability
    metrics["refit"] = {"rows": counts_by_label(rows), "first": first, "last": last, "threshold": threshold}
    diagnostics["refit"] = {
        "validation": shipped.validation_curves,
        "scores": await scores_of(experiment, shipped),
    }
    events.note(
        f"The model that ships is {best.candidate.name} refitted on {rows.n_rows:,} rows"
        f"{f', through {last}' if clock else ''}. It has no test of its own: the test figures are those of "
        f"the same candidate trained on {n_tested:,} rows, which is kept in {folder.tested_model.name}/."
    )


async def _labelled_rows(job: Job, experiment: Experiment) -> Table:
    """From the first training or test row to the test's end, less those whose labels may yet change."""
    final, table, clock = experiment.final, experiment.dataset.table(), experiment.dataset.clock
    if not clock:
        return table
    spans = await together(map(time_span, (final.train, final.held_out)))
    start, end = min(span.low.item() for span in spans), final.window.end if final.window else np.inf
    if delay := clock.length("data.label_delay", job.label_delay):
        known_until = clock.before(await _time_of_labels(job, experiment, clock), delay)
        if known_until < max(span.high.item() for span in spans):
            end = np.nextafter(known_until, np.inf)
            remedy = " If they have, set split.end to the time up to which they are complete."
            events.note(
                f"The refit leaves out the rows after {clock.spelt(known_until)}, whose labels may not have "
                f"arrived.{remedy if job.method == 'time' and job.split.end is None else ''}"
            )
    return (await (await Timeline.of(table)).between(Point(start), Point(end))).table


async def _time_of_labels(job: Job, experiment: Experiment, clock: Clock) -> float:
    """The labels are as recent as the newest row. A job that names its end vouches for them on its date."""
    frames = experiment.dataset.frames([job.data.time or ""])
    parts = [task("split-times", _newest, frame, clock, is_source=True) for frame in frames]
    newest = await compute(tree_reduce("split-times", max, parts))
    has_end = job.split.end is not None and clock.calendar
    return max(newest, clock.instant("date", job.date) or newest) if has_end else newest


def _newest(times: pd.DataFrame, clock: Clock) -> float:
    return float(clock.times(times.iloc[:, 0]).max(initial=-np.inf))
