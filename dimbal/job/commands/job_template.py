"""The text of the job file that `dimbal init` prints."""

import json
import re
import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

from dimbal.errors import DataError
from dimbal.job.config.keys import DEFAULT_TEST_SHARE, Job
from dimbal.job.stages.reading import positive_index
from dimbal.read.dataset import Dataset
from dimbal.read.guesses import ID, TIME

_MOST_FOLDS = 5
_ROWS_FOR_SMOTE = 6  # a row and its five neighbours
_FEWEST_ROWS = 3  # one to test on, and one for each of two folds
_GIVEN_KEYS = ("filters", "features", "categorical", "time", "group", "amount", "weight", "duplicates")
_PUBLIC_STORAGE_KEYS = ("endpoint_url", "anon", "profile", "requester_pays")
_CONTROL = re.compile(r"[\x7f-\x9f]")


def job_file(job: Job, dataset: Dataset, leaks: list[str]) -> str:
    parts = (
        _heading(job, dataset),
        _data(job, dataset, leaks),
        _data_tables(job),
        _comparison(job, dataset),
    )
    return "\n".join(line for part in parts for line in part)


def _heading(job: Job, dataset: Dataset) -> Iterator[str]:
    counts = dataset.classes.counts.sum(axis=0)
    yield f"# Run with: dimbal submit THIS_FILE\n# {counts.sum():,} labelled rows, by class:"
    for label, count in zip(dataset.classes.labels, counts, strict=True):
        yield f"#   {_toml(label)}: {count:,} ({count / counts.sum():.2%})"
    yield f"\nname = {_toml(job.name)}\nseed = {job.seed}"


def _data(job: Job, dataset: Dataset, leaks: list[str]) -> Iterator[str]:
    roles, given = dataset.roles, job.public()["data"]
    paths, listed = given["path"], job.data.features or ()
    yield f"\n[data]\npath = {_toml(paths[0] if len(paths) == 1 else paths)}"
    yield f"target = {_toml(job.data.target)}"
    yield f"positive = {_toml(dataset.classes.labels[positive_index(job.data.positive, dataset)])}"
    yield from (f"{key} = {_toml(given[key])}" for key in _GIVEN_KEYS if given.get(key))
    yield f"id = {_toml([*job.data.id, *roles.row_ids])}  # carried to the predictions"
    dropped = [name for name in leaks if name not in listed]
    yield f"drop = {_toml([*job.data.drop, *dropped])}"
    yield from (f"#   {_toml(name)} alone gives the label away: a suspected leak." for name in leaks)
    yield from _suggestions(job, dataset)
    yield ""
    for title, names in (("Numeric", roles.numeric), ("Categorical", roles.categorical)):
        if used := [name for name in names if name not in dropped]:
            listing = f"{title} features: {_toml(used)[1:-1]}"
            yield from textwrap.wrap(listing, 100, initial_indent="# ", subsequent_indent="#   ")
    yield from (f"# Left out: {_toml(name)} ({reason})" for name, reason in roles.left_out.items())
    if roles.left_out:
        yield "# To use one of those, list it in `categorical`, or list all the features in `features`."


def _suggestions(job: Job, dataset: Dataset) -> Iterator[str]:
    """These roles change how the data is split or encoded, so they are printed as comments only."""
    roles = dataset.roles
    times = [name for name, why in roles.left_out.items() if why == TIME]
    groups = [name for name, why in roles.left_out.items() if why == ID and name not in roles.row_ids]
    amounts = [name for name in roles.numeric if re.search("(?i)amount|amt", name)]
    codes = [name for name in roles.numeric if re.search("(?i)(mcc|zip|code)$", name)]
    suggested = {
        "time": (next(iter(times), None), "test on later rows than those trained on"),
        "group": (next(iter(groups), None), "the card or customer"),
        "amount": (next(iter(amounts), None), "for costs"),
        "categorical": (codes, "numbers that name categories"),
    }
    for key, (value, purpose) in suggested.items():
        if value and not getattr(job.data, key):
            yield f"# {key} = {_toml(value)}  # suggested: {purpose}"


def _data_tables(job: Job) -> Iterator[str]:
    yield from _table("data.csv", job.data.csv.model_dump(mode="json", exclude_defaults=True))
    storage = job.data.storage
    public = {key: storage[key] for key in _PUBLIC_STORAGE_KEYS if "@" not in str(storage.get(key, "@"))}
    yield from _table("data.storage", public)
    if secret := sorted(storage.keys() - public.keys()):
        yield f"# Not shown, since they may be secret: {_toml(secret)[1:-1]}. Set them as you did for init."


def _comparison(job: Job, dataset: Dataset) -> Iterator[str]:
    counts = dataset.classes.counts.sum(axis=0)
    positive = positive_index(job.data.positive, dataset)
    if counts[positive] < _FEWEST_ROWS:
        raise DataError(
            f"Class {dataset.classes.labels[positive]!r} has too few rows to train, validate and test on: "
            f"{counts[positive]}, where {_FEWEST_ROWS} are needed. Add rows, or filter it out."
        )
    training = int(counts.min() * (1 - DEFAULT_TEST_SHARE))
    folds = max(2, min(_MOST_FOLDS, training // 2))
    enough = training * (folds - 1) // folds >= _ROWS_FOR_SMOTE
    yield f"\n[split]\ntest_size = {DEFAULT_TEST_SHARE}\n\n# Every sampler is tried with every model."
    for kind in ("none", "smote", "nearmiss") if enough else ("none", "class_weight"):
        yield f'[[samplers]]\nkind = "{kind}"\n'
    yield '[[models]]\nkind = "logistic"  # or sgd, tree, boosted, mlp, embedding, lstm, sklearn\n'
    yield f'[cv]\nfolds = {folds}\nselect_by = "average_precision"'


def _table(name: str, keys: Mapping[str, Any]) -> list[str]:
    return [f"\n[{name}]", *(f"{key} = {_toml(value)}" for key, value in keys.items())] if keys else []


def _toml(value: Any) -> str:
    """JSON writes these values as TOML does. It escapes line breaks, which would end a comment early."""
    return _CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", json.dumps(value, ensure_ascii=False))
