"""Chooses the job that `dimbal init` prints. Keys that the user sets go on top of every choice."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any

import numpy as np

from dimbal import events
from dimbal.engine import capacity, memory, together
from dimbal.errors import DataError, JobError
from dimbal.job.commands.starter_split import Trial, is_sound, most_folds, n_rarer, time_splits
from dimbal.job.config.keys import DEFAULT_TEST_SHARE, Job
from dimbal.job.config.loading import load_job
from dimbal.job.config.settings import Settings, get_key, nested
from dimbal.job.stages.reading import dataset_of, positive_index
from dimbal.models.boosted import Boosted
from dimbal.read.copies import find_copies
from dimbal.read.dataset import Dataset, without_copies
from dimbal.read.labels import check_class_sizes
from dimbal.read.leaks import leaking_features
from dimbal.read.sentinels import Sentinel, find_sentinels, note_sentinels
from dimbal.read.transaction_columns import EventTime, TransactionColumns, find_transaction_columns
from dimbal.split.base import Fold
from dimbal.storage import Location
from dimbal.table.design import Design

_READING = "name", "seed", "data", "cluster", "output"
_CANDIDATES = "samplers", "models"
_NEED_TIME = "data.time", "history", "split.test", "split.gap", "split.train", "split.end"
_LEAST_KEPT = 0.8  # of each class, when rows without a time are left out
_ROWS_FOR_SMOTE = 6  # a row and its five neighbours
_MOST_ROWS_TO_BALANCE = 100_000  # Above this, SMOTE adds fewer rows.
_SMOTE_RATIO = 0.1
_MOST_DISTANCES = 1e11  # for one fit of NearMiss


@dataclass(frozen=True, eq=False)
class Starter:
    job: Job
    dataset: Dataset
    leaks: list[str]
    columns: TransactionColumns
    given: Settings
    positive: int  # among the classes
    sentinels: list[Sentinel]

    def given_value(self, dotted: str) -> Any:
        """What the user set a key or a table to, or None."""
        own = {key: value for key, value in self.given.items() if _section(key) == _section(dotted)}
        return get_key(nested(copy.deepcopy(own)), dotted)


def reading_job(given: Settings) -> Job:
    """The job with only the keys that say how to read the data, since the others may need what init finds."""
    return load_job({}, {key: value for key, value in given.items() if _section(key) in _READING})


async def choose_job(given: Settings, scratch: Location) -> Starter:
    job = reading_job(given)
    dataset = await dataset_of(job, scratch)
    table = dataset.table()
    checks: list[Any] = [leaking_features(table, dataset.layout), find_sentinels(dataset, table)]
    leaks, sentinels = await together(checks)
    note_sentinels(sentinels)
    columns = await find_transaction_columns(dataset, leaks)
    positive = positive_index(job.data.positive, dataset)
    starter = Starter(job, dataset, leaks, columns, given, positive, sentinels)
    keys = _data_keys(starter)
    if not job.data.duplicates and await find_copies(dataset, dataset.table()):
        keys["data.duplicates"], starter = "drop", replace(starter, dataset=await without_copies(dataset))
    check_class_sizes(starter.dataset.classes, positive, job.data.target, dataset.respelt)
    with events.muted():  # The notes would be about splits that were only tried.
        timed = await _by_time(starter, keys, columns.time, scratch) if columns.time else None
        return timed or await _by_group(starter, keys) or _plain(starter, keys)


def _data_keys(starter: Starter) -> dict[str, Any]:
    data, dataset, leaks, columns = starter.job.data, starter.dataset, starter.leaks, starter.columns
    return {
        "data.positive": dataset.classes.labels[starter.positive],
        "data.id": [*data.id, *(name for name in dataset.roles.row_ids if (name,) not in columns.keys)],
        "data.drop": [*data.drop, *(name for name in leaks if name not in (data.features or ()))],
    } | ({"data.amount": columns.amount} if columns.amount else {})


async def _by_time(starter: Starter, keys: Settings, time: EventTime, scratch: Location) -> Starter | None:
    group = starter.columns.group
    keys = {**keys, "data.time": list(time.columns)} | ({"data.group": group} if group else {})
    if time.missing:
        has_a_time = [">=", "1900-01-01"] if time.clock.calendar else ["not in", []]
        keys["data.filters"] = [*starter.job.data.filters, [time.name, *has_a_time]]
        dataset = await dataset_of(_job(starter, keys, _READING), scratch)
        before, after = (one.classes.counts.sum(axis=0) for one in (starter.dataset, dataset))
        if len(after) < len(before) or (after < _LEAST_KEPT * before).any():
            return None
    else:
        dataset = replace(starter.dataset, source=starter.columns.source)
    starter = replace(starter, dataset=dataset)
    counts = starter.dataset.classes.counts.sum(axis=0)
    n_rare = max(1, n_rarer(counts, starter.positive))
    splits = time_splits(time, starter.columns.keys, starter.job.data.label_delay, int(counts.sum()), n_rare)
    return await _first_sound(starter, keys, splits, insist=any(map(starter.given_value, _NEED_TIME)))


async def _by_group(starter: Starter, keys: Settings) -> Starter | None:
    if not starter.columns.group:
        return None
    folds = range(most_folds(starter.dataset.source.n_rows), 1, -1)
    splits = [{"split.test_size": DEFAULT_TEST_SHARE, "cv.folds": n_folds} for n_folds in folds]
    return await _first_sound(starter, {**keys, "data.group": starter.columns.group}, splits, insist=False)


async def _first_sound(
    starter: Starter, keys: Settings, splits: Iterable[Settings], insist: bool
) -> Starter | None:
    """With `insist`, the last split that can run stands in for a sound one, and having none is an error."""
    trial = await Trial.of(_job(starter, keys, _READING), starter.dataset)
    sections = Job.model_fields.keys() - _CANDIDATES
    runnable, errors = None, []
    for split in splits:
        try:
            job = _job(starter, {**keys, **split}, sections)
            folds = await trial.folds(job)
        except (DataError, JobError) as error:  # The split does not fit the data, or the user's own keys.
            errors.append(error)
            continue
        runnable = {**keys, **split} | _candidates(trial, job, folds)
        if is_sound(folds, starter.positive):
            return replace(starter, job=_job(starter, runnable))
    if insist and not runnable:
        raise errors[-1]
    return replace(starter, job=_job(starter, runnable)) if insist and runnable else None


def _plain(starter: Starter, keys: Settings) -> Starter:
    training = (starter.dataset.classes.counts.sum(axis=0) * (1 - DEFAULT_TEST_SHARE)).astype(np.int64)
    folds = max(2, min(most_folds(starter.dataset.source.n_rows), int(training.min()) // 2))
    keys = {**keys, "split.test_size": DEFAULT_TEST_SHARE, "cv.folds": folds}
    job = _job(starter, keys, Job.model_fields.keys() - _CANDIDATES)
    fewest = training.min() * (job.cv.folds - 1) // job.cv.folds if job.cv.folds else training.min() // 2
    keys |= {"samplers": _samplers(training, fewest), "models": _models(job, starter.dataset, training)}
    return replace(starter, job=_job(starter, keys))


def _candidates(trial: Trial, job: Job, folds: list[Fold]) -> dict[str, Any]:
    training, fewest = folds[0].train.class_counts, min(fold.train.class_counts.min() for fold in folds)
    n_history = len(recipe.names) if (recipe := trial.recipe(job)) else 0
    return {
        "samplers": _samplers(training, fewest),
        "models": _models(job, trial.dataset, training, n_history),
    }


def _samplers(training: np.ndarray, fewest: int) -> list[dict[str, Any]]:
    """`training` has the rows of each class, and `fewest` those of the rarest in any fold."""
    if fewest < _ROWS_FOR_SMOTE:
        return [{"kind": "none"}, {"kind": "class_weight"}]
    rare, common = int(training.min()), int(training.max())
    is_large = len(training) == 2 and common > _MOST_ROWS_TO_BALANCE and rare < _SMOTE_RATIO * common / 2
    return [
        {"kind": "none"},
        {"kind": "smote"} | ({"sampling_strategy": _SMOTE_RATIO} if is_large else {}),
        {"kind": "nearmiss" if rare * common <= _MOST_DISTANCES else "random_under"},
        {"kind": "class_weight"},
    ]


def _models(job: Job, dataset: Dataset, training: np.ndarray, n_history: int = 0) -> list[dict[str, Any]]:
    """Boosted trees hold a sample in memory, so they are chosen only if that of the balanced rows fits."""
    layout, room, n_rows = dataset.layout, capacity(), int(training.max()) * len(training)
    levels = tuple(min(len(known), job.prepare.max_levels) for known in layout.levels.values())
    design = Design(len(layout.numeric) + n_history, levels)
    fits = find_spec("xgboost") and (
        Boosted().memory_needed(n_rows, design, len(training), room) <= memory.ONE_FIT * room.worker_memory
    )
    return [{"kind": kind} for kind in (("logistic", "boosted") if fits else ("logistic",))]


def _job(starter: Starter, keys: Settings, sections: Iterable[str] | None = None) -> Job:
    """The chosen keys under the user's, or under those in some sections. The lists in [data] hold both."""
    given = {key: value for key, value in starter.given.items() if not sections or _section(key) in sections}
    chosen = dict(keys)
    if given.keys() & {"split.test", "split.column"}:
        chosen.pop("split.test_size", None)
    if "split.test_size" in given:
        chosen.pop("split.test", None)
    lists = {key: chosen[key] for key in ("data.id", "data.drop", "data.filters") if key in chosen}
    return load_job(nested(chosen), given | lists)


def _section(key: str) -> str:
    return key.partition(".")[0]
