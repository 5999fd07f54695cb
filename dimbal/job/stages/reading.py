"""Opens the data that a job's `[data]` table describes."""

from collections.abc import Mapping
from typing import Any

from dimbal import events
from dimbal.errors import JobError, did_you_mean
from dimbal.history.recipe import Recipe
from dimbal.job.config.keys import Files, Job
from dimbal.job.stages.history import (
    Computed,
    frame_rows,
    in_words,
    recipe_of,
    surveyed,
    with_history,
    within_the_data,
)
from dimbal.read.dataset import Dataset, TestMark, open_dataset, refuse_synthetic_rows, survey_classes
from dimbal.read.filters import parse_filters
from dimbal.read.labels import default_positive, find_class, is_near_balance, refuse_stray_labels
from dimbal.read.roles import check_columns
from dimbal.read.source import Source, open_source
from dimbal.read.uses import Uses
from dimbal.statistics.survey import Classes
from dimbal.storage import Location


async def source_of(files: Files, uses: Uses, scratch: Location) -> Source:
    listing, filters = files.listing(), parse_filters(files.filters)
    if listing.snapshot:
        events.note(f"The data is {listing.snapshot.title}.")
    source = await open_source(listing, filters, csv=files.csv, uses=uses, scratch=scratch)
    if isinstance(files.missing, Mapping):
        check_columns([("data.missing", name) for name in files.missing], source.schema)
    return source


async def source_and_recipe(job: Job, scratch: Location) -> tuple[Source, Recipe | None]:
    source = await source_of(job.data, job.uses, scratch)
    await refuse_synthetic_rows(source)
    recipe = recipe_of(job, source.schema) if job.history else None
    if recipe and recipe.target:
        classes, respelt = await survey_classes(source, job.data, frame_rows(source, recipe))
        positive = classes.labels[_positive_among(classes, job.data.positive, recipe.target, respelt)]
        recipe = recipe.model_copy(update={"positive": positive, "classes": classes.labels})
    return source, recipe


async def dataset_of(job: Job, scratch: Location) -> Dataset:
    """Not announced, for a caller that has yet to settle the columns' roles."""
    return (await _read(job, scratch))[0]


async def dataset_and_history(job: Job, scratch: Location) -> tuple[Dataset, Computed | None]:
    """History features that an earlier attempt left in `scratch` are used again."""
    dataset, computed = await _read(job, scratch)
    positive = dataset.classes.labels[positive_index(job.data.positive, dataset)]
    events.emit(
        "data", **describe(dataset, computed.history.recipe if computed else None), positive=str(positive)
    )
    return dataset, computed


async def _read(job: Job, scratch: Location) -> tuple[Dataset, Computed | None]:
    mark, computed = TestMark(job.split.column, job.split.test_values) if job.split.column else None, None
    with events.stage("read"):
        source, recipe = await source_and_recipe(job, scratch)
        if not recipe:
            dataset = await open_dataset(source, job.data, mark)
    if recipe:
        with events.stage("history"):
            history = within_the_data(job, await surveyed(source, recipe, frame_rows(source, recipe)))
            source, computed = await with_history(source, history, scratch / "history")
            keys = list(dict.fromkeys(name for table in job.history for name in table.by))
            dataset = await open_dataset(source, job.data, mark, keys)
    for name in set(job.prepare.scale_columns or ()) - set(dataset.roles.numeric):
        remedy = did_you_mean(name, dataset.roles.numeric)
        raise JobError(f"prepare.scale_columns names {name!r}, which is not a numeric feature. {remedy}")
    positive = dataset.classes.labels[positive_index(job.data.positive, dataset)]
    if job.data.positive is None and is_near_balance(dataset.classes):
        events.note(
            f"The classes are near balance, and the positive class is {positive!r}. Set data.positive to "
            "choose it yourself."
        )
    return dataset, computed


def describe(dataset: Dataset, recipe: Recipe | None = None) -> dict[str, Any]:
    counts = dataset.classes.counts.sum(axis=0).tolist()
    return {
        "rows": dataset.source.n_rows,
        "files": dataset.source.n_files,
        "target": dataset.declared.target,
        "classes": dict(zip(map(str, dataset.classes.labels), counts, strict=True)),
        "numeric": dataset.roles.numeric,
        "categorical": dataset.roles.categorical,
        "left_out": dataset.roles.left_out,
        **({"history": in_words(recipe)} if recipe else {}),
    }


def positive_index(wanted: Any, dataset: Dataset) -> int:
    """The position of the class that `data.positive` names, or of the default."""
    return _positive_among(dataset.classes, wanted, dataset.declared.target, dataset.respelt)


def _positive_among(classes: Classes, wanted: Any, target: str, respelt: Mapping[str, str]) -> int:
    if wanted is None:
        refuse_stray_labels(classes, target, respelt)
        return default_positive(classes)
    if (position := find_class(wanted, classes)) is None:
        hint = did_you_mean(wanted, classes.labels)
        raise JobError(f"data.positive is {wanted!r}, which is not a label in the data. {hint}")
    return position
