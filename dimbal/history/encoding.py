"""A frame's columns as the plain arrays that history is computed from."""

from __future__ import annotations

from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from dimbal.errors import DataError
from dimbal.history.options import HistoryOptions
from dimbal.history.recipe import Recipe, uses_labels
from dimbal.table.block import TIME
from dimbal.table.groups import combined_hashes, group_hashes
from dimbal.table.layout import as_numbers, check_magnitudes
from dimbal.table.spelling import label_key

Columns = dict[str, np.ndarray]

KEY, LABEL = "key", "label"
NO_VALUE = -1  # as a label, and as the hash of a key with a `distinct` column's value


def encode(
    frame: pd.DataFrame, number: int, times: np.ndarray, recipe: Recipe, table: HistoryOptions
) -> Columns:
    """What one table needs of a frame. Each frame of the data has its own `number`."""
    columns = {KEY: keys_of(frame, number, table), TIME: times}
    for name in table.of or ():
        columns[f"of {name}"] = values = as_numbers(frame[name])
        check_magnitudes(values[:, None], [name])
    for name in table.distinct:
        hashes = group_hashes(frame[name], 0)
        columns[f"distinct {name}"] = np.where(
            hashes == ~np.arange(len(frame)), NO_VALUE, combined_hashes(columns[KEY], hashes)
        )
    if uses_labels(table):
        columns[LABEL] = labels_of(frame, recipe)
    return columns


def keys_of(frame: pd.DataFrame, number: int, table: HistoryOptions) -> np.ndarray:
    """A row that lacks its key, or a part of it, gets a key that no other row has."""
    return reduce(combined_hashes, (group_hashes(frame[name], number << 32) for name in table.by))


def times_of(frame: pd.DataFrame, recipe: Recipe) -> np.ndarray:
    column = frame[recipe.time]
    if not len(column):
        return np.empty(0)
    if recipe.clock.calendar and pd.api.types.is_numeric_dtype(column.dtype):
        raise DataError(f"Time column {recipe.time!r} must hold timestamps, but holds plain numbers.")
    return recipe.clock.times(column)


def labels_of(frame: pd.DataFrame, recipe: Recipe) -> np.ndarray:
    """1 for the positive class, 0 for the others and `NO_VALUE` for no label."""
    if recipe.target not in frame.columns:
        return np.full(len(frame), NO_VALUE, np.int8)
    local, seen = pd.factorize(frame[recipe.target])
    return np.array([*(_outcome(label, recipe) for label in seen), NO_VALUE], np.int8)[local]


def hour_and_weekday(times: np.ndarray, recipe: Recipe) -> Columns:
    """On the recipe's clock, whatever zone these rows are saved in. Monday is 0."""
    if not recipe.hour_and_weekday:
        return {}
    hours = (recipe.clock.local(times) // 3_600_000_000).astype(np.int32)
    return dict(zip(recipe.calendar_names, (hours % 24, (hours // 24 + 3) % 7), strict=True))


def _outcome(label: Any, recipe: Recipe) -> int:
    key = label_key(label)
    if key == "" or (isinstance(label, float) and np.isnan(label)):
        return NO_VALUE
    if label in (recipe.classes or ()):
        return label == recipe.positive
    if recipe.classes and key not in map(label_key, recipe.classes):
        raise DataError(
            f"The target {recipe.target!r} holds {label!r}, but history expects one of "
            f"{', '.join(map(repr, recipe.classes))}. Correct the labels, or name the positive one."
        )
    return key == label_key(recipe.positive)
