"""Reads files for a saved model, checks them and scores them, for every command that needs scores."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from dimbal import events
from dimbal.engine import Constant, Lazy, compute, task, tree_reduce
from dimbal.history.encoding import times_of
from dimbal.job.commands.predict_history import with_model_history
from dimbal.job.config.keys import Files
from dimbal.job.stages.reading import source_of
from dimbal.read.roles import check_categories
from dimbal.read.source import Source
from dimbal.read.uses import MissingValues, Uses
from dimbal.serving import frames
from dimbal.serving.saved_model import SavedModel
from dimbal.storage import Location
from dimbal.table.block import Block
from dimbal.table.table import rows_per_block

T = TypeVar("T")


@dataclass(frozen=True)
class Scored:
    """Consecutive rows of the input, with one model's scores."""

    number: int  # of the block, from 0
    model: SavedModel
    frame: pd.DataFrame  # the model's columns, history features included, and the others asked for
    block: Block  # the model's columns, encoded but not prepared; `rows` are positions in the input
    log_odds: np.ndarray
    unscored: np.ndarray  # marks the rows with too little history, whose scores must not be used


@dataclass(frozen=True)
class ModelInput:
    """Files that have all the columns that a model needs, with its history features."""

    model: SavedModel
    source: Source
    scored_from: float = -np.inf  # Rows before this time have too little history.

    @staticmethod
    async def open(
        model: SavedModel,
        data: Files,
        earlier: Files | None,
        scratch: Location,
        *,
        time: Sequence[str] = (),
        typed: Collection[str] = (),
        codes: Collection[str] = (),
        lenient: bool = False,
    ) -> ModelInput:
        """`earlier` holds the rows that history features look back on.

        `time` has the columns of a time that the caller reads, if any.
        Of a CSV file's other columns, the `typed` must have one type, and the `codes` keep their spelling.
        If `lenient`, a feature that the data lacks is missing in every row, unless it lacks them all.
        """
        if earlier and not model.history:
            events.note("The model has no history features, so --history is not read.")
        uses, scored_from = _uses(model, data.missing, time, typed, codes), -np.inf
        with events.stage("read"):
            files = data.model_copy(update={"csv": data.csv.over(model.index["csv"])})
            source = await source_of(files, uses, scratch)
        if not (lenient and {*model.own_features} & {*source.schema.names}):
            frames.check_columns(source.schema.names, model.own_features)
        if model.history and not earlier and {*model.features} <= {*source.schema.names}:
            events.note("The data has the model's history features, which are used as they are.")
        elif model.history:
            with events.stage("history"):
                before = earlier and earlier.model_copy(update={"csv": files.csv})
                source, scored_from = await with_model_history(
                    source, data, before, model.history, uses, model.check
                )
        rows = ModelInput(model, source, scored_from)
        levels = {name: known for name, known in model.layout.levels.items() if name not in rows.absent}
        check_categories(levels, source.schema)
        return rows

    @cached_property
    def absent(self) -> list[str]:
        """The features that the data lacks."""
        names = {*self.source.schema.names}
        return [name for name in self.model.features if name not in names]

    @property
    def columns(self) -> list[str]:
        """Those that scoring reads."""
        history, features = self.model.history, [one for one in self.model.features if one not in self.absent]
        return features + ([history.recipe.time] if history and self.scored_from > -np.inf else [])

    def present(self, columns: Sequence[str | None]) -> list[str]:
        """Those that the data has, once each. A note names the others."""
        wanted = [name for name in dict.fromkeys(columns) if name and name != "_row"]
        for name in sorted({*wanted} - {*self.source.schema.names}):
            events.note(f"The data has no column {name!r}, so the output does not carry it.")
        return [name for name in wanted if name in self.source.schema.names]


async def reduce_scores(
    name: str,
    inputs: Sequence[ModelInput],
    columns: Sequence[str],
    function: Callable[..., T],
    combine: Callable[[list[T]], T],
    *args: Any,
) -> T:
    """In one pass: `function(*scored, *args)` for each block, and `combine` of lists of the results.

    `scored` has a `Scored` for each input, all of the same rows. The first one's frame also has `columns`.
    The same pass samples the rows, and raises DataError at its end if they are unlike a model's own.
    """
    return await compute(lazy_reduce_scores(name, inputs, columns, function, combine, *args))


def lazy_reduce_scores(
    name: str,
    inputs: Sequence[ModelInput],
    columns: Sequence[str],
    function: Callable[..., T],
    combine: Callable[[list[T]], T],
    *args: Any,
) -> Lazy[T]:
    """As `reduce_scores`, for a result that should stay on the workers."""
    return _lazy_pass(name, inputs, columns, function, combine, args, _checked)


async def reduce_scores_and_faults(
    name: str,
    inputs: Sequence[ModelInput],
    columns: Sequence[str],
    function: Callable[..., T],
    combine: Callable[[list[T]], T],
    *args: Any,
) -> tuple[T, list[list[str]]]:
    """As `reduce_scores`, but it returns what the input check finds for each model, and does not raise it."""
    return await compute(_lazy_pass(name, inputs, columns, function, combine, args, _with_faults))


def _lazy_pass(
    name: str,
    inputs: Sequence[ModelInput],
    columns: Sequence[str],
    function: Callable[..., T],
    combine: Callable[[list[T]], T],
    args: Sequence[Any],
    finish: Callable[..., Any],
) -> Lazy[Any]:
    n_rows = inputs[0].source.n_rows
    size = rows_per_block(n_rows, max(one.model.scorer.preparation.design.width for one in inputs))
    models, starts = [one.model for one in inputs], [one.scored_from for one in inputs]
    scoring = Constant(_Pass(models, starts, [one.absent for one in inputs], n_rows, size))
    read = [inputs[0].source.frames([*inputs[0].columns, *columns], size)]
    read += [one.source.frames(one.columns, size) for one in inputs[1:]]
    parts = [
        task(name, _score, scoring, number, list(same_rows), function, *args, is_source=True)
        for number, same_rows in enumerate(zip(*read, strict=True))
    ]
    merged = tree_reduce(name, partial(_merge, combine), parts)
    return task(f"{name}-check", finish, merged, scoring)


@dataclass(frozen=True)
class _Pass:
    models: list[SavedModel]
    scored_from: list[float]
    absent: list[list[str]]
    n_rows: int
    block_rows: int


def _score(
    scoring: _Pass, number: int, same_rows: list[pd.DataFrame], function: Callable[..., T], *args: Any
) -> tuple[T, list[Block]]:
    """Also returns each model's sample for the input check, which then needs no pass of its own."""
    first_row, scored, samples = number * scoring.block_rows, [], []
    of_models = zip(scoring.models, scoring.scored_from, scoring.absent, same_rows, strict=True)
    for model, scored_from, absent, read in of_models:
        frame = read.reindex(columns=[*read.columns, *absent]) if absent else read
        block, unscored = model.encode(frame, first_row), np.zeros(len(frame), bool)
        if model.history and scored_from > -np.inf:
            unscored = times_of(frame, model.history.recipe) < scored_from
        scored.append(Scored(number, model, frame, block, model.score_block(block), unscored))
        sample = model.input_check.sample(block, scoring.n_rows)
        samples.append(sample.take(~unscored[sample.rows - first_row]))
    return function(*scored, *args), samples


def _merge(combine: Callable[[list[T]], T], parts: list[tuple[T, list[Block]]]) -> tuple[T, list[Block]]:
    results, samples = zip(*parts, strict=True)
    return combine(list(results)), [Block.concat(of_model) for of_model in zip(*samples, strict=True)]


def _checked(merged: tuple[T, list[Block]], scoring: _Pass) -> T:
    result, samples = merged
    for model, sample in zip(scoring.models, samples, strict=True):
        if model.check:
            model.input_check.raise_for_faults(sample, "pass --no-check")
    return result


def _with_faults(merged: tuple[T, list[Block]], scoring: _Pass) -> tuple[T, list[list[str]]]:
    result, samples = merged
    faults = []
    for model, absent, sample in zip(scoring.models, scoring.absent, samples, strict=True):
        lacks = [f"The data has no column {name!r}, so it is scored as missing." for name in absent]
        named = tuple(f"Column {name!r} " for name in absent)
        faults.append(lacks + [one for one in model.input_check.faults(sample) if not one.startswith(named)])
    return result, faults


def _uses(
    model: SavedModel,
    missing: Any,
    time: Sequence[str],
    also_typed: Collection[str],
    also_codes: Collection[str],
) -> Uses:
    """Cells are read as they were in training. The `missing` values are added to the model's."""
    numbers, codes, typed = [*model.layout.numeric], {*model.index["ids"], *also_codes}, [*also_typed]
    times = [tuple(time)] if time else []
    if model.history:
        recipe = model.history.recipe
        times.append(recipe.time_columns)
        numbers += [name for table in recipe.tables for name in table.of or ()]
        codes |= {name for table in recipe.tables for name in (*table.by, *table.distinct)}
        typed += [name for name in model.history.columns if name not in codes]
    levels, commas = model.layout.levels, model.index["decimal_commas"]
    time_columns = [name for columns in times for name in columns]
    spared = {model.index["target"], *codes, *also_typed, *time_columns} - {*model.layout.numeric}
    known = {name: listed.values for name, listed in model.values.missing.items()}
    codes -= {*model.features, *numbers}
    typed += time_columns
    used = {*numbers, *levels, *typed}
    return Uses(
        typed=[*numbers, *typed],
        codes=codes,
        numbers=numbers,
        levels=levels,
        times=[*dict.fromkeys(times)],
        decimal_commas=commas,
        money={name: money for name, money in model.values.money.items() if name in used},
        missing=MissingValues.given(missing, [*numbers, *levels], spared).besides(known),
    )
