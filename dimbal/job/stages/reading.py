"""Opens the data that a job's `[data]` table describes."""

import json
from typing import Any

from dimbal import events
from dimbal.errors import DataError, JobError, did_you_mean
from dimbal.job.config.keys import Files, Job
from dimbal.read.dataset import Dataset, TestMark, open_dataset, refuse_synthetic_rows
from dimbal.read.labels import default_positive, find_class, is_near_balance, stray_classes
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
    positive = dataset.classes.labels[positive_index(job.data.positive, dataset)]
    events.emit("data", **describe(dataset), positive=str(positive))
    if job.data.positive is None and is_near_balance(dataset.classes):
        events.note(
            f"The classes are near balance, and the positive class is {positive!r}. Set data.positive to "
            "choose it yourself."
        )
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


def positive_index(wanted: Any, dataset: Dataset) -> int:
    """The position of the class that `data.positive` names, or of the default."""
    classes = dataset.classes
    if wanted is None:
        _refuse_stray_labels(dataset)
        return default_positive(classes)
    if (position := find_class(wanted, classes)) is None:
        hint = did_you_mean(wanted, classes.labels)
        raise JobError(f"data.positive is {wanted!r}, which is not a label in the data. {hint}")
    return position


def _refuse_stray_labels(dataset: Dataset) -> None:
    """A few mistyped labels would be the rarest class, and so become the default positive class."""
    if not (strays := stray_classes(dataset.classes)):
        return
    labels, counts = dataset.classes.labels, dataset.classes.counts.sum(axis=0)
    target = dataset.declared.target
    listed = ", ".join(
        f"{labels[i]!r} in {counts[i]:,} {'row' if counts[i] == 1 else 'rows'}" for i in strays[:5]
    )
    values = [labels[i] for i in strays]
    values += [spelling for spelling, label in dataset.respelt.items() if label in values]
    condition = json.dumps([target, "not in", values], ensure_ascii=False)
    raise DataError(
        f"The target {target!r} has {listed}, where the next rarest class has "
        f"{counts[counts > counts[strays].max()].min():,}. If that is a stray value, leave it out with "
        f"data.filters = [{condition}]. If it is a class, name the class of interest in data.positive."
    )
