"""From a job's keys to the data that they describe."""

from __future__ import annotations

from typing import Any

from dimbal import events
from dimbal.errors import JobError, did_you_mean
from dimbal.job.config import Files, Job
from dimbal.read.dataset import Dataset, TestMark, open_dataset, refuse_synthetic_rows
from dimbal.read.source import Source, open_source
from dimbal.read.uses import Uses
from dimbal.storage import Location


async def source_of(files: Files, uses: Uses, scratch: Location) -> Source:
    return await open_source(
        files.locations, filters=files.filters, csv=files.csv, uses=uses, scratch=scratch
    )


async def dataset_of(job: Job, scratch: Location) -> Dataset:
    with events.stage("read"):
        source = await source_of(job.data, job.uses, scratch)
        await refuse_synthetic_rows(source)
        mark = TestMark(job.split.column, job.split.test_values) if job.split.column else None
        dataset = await open_dataset(source, job.data, mark)
    for name in set(job.prepare.scale_columns or ()) - set(dataset.roles.numeric):
        remedy = did_you_mean(name, dataset.roles.numeric)
        raise JobError(f"prepare.scale_columns names {name!r}, which is not a numeric feature. {remedy}")
    events.emit("data", **describe(dataset))
    return dataset


def describe(dataset: Dataset) -> dict[str, Any]:
    counts = dataset.classes.counts.sum(axis=0).tolist()
    return {
        "rows": dataset.source.n_rows,
        "files": dataset.source.n_files,
        "target": dataset.declared.target,
        "classes": dict(zip(map(str, dataset.classes.labels), counts, strict=True)),
        "numeric": dataset.roles.numeric,
        "categorical": dataset.roles.categorical,
        "left_out": dataset.roles.left_out,
    }


def positive_of(wanted: Any, dataset: Dataset) -> int:
    """By default the rarest class, and the last of equals."""
    labels, counts = dataset.classes.labels, dataset.classes.counts.sum(axis=0)
    if wanted is None:
        return len(labels) - 1 - int(counts[::-1].argmin())
    for position, label in enumerate(labels):
        if label == wanted or str(label) == str(wanted):
            return position
    raise JobError(
        f"data.positive is {wanted!r}, which is not a label in the data. {did_you_mean(wanted, labels)}"
    )
