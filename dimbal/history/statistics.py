"""One table's features, for rows that are in memory together with all that their windows hold."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dimbal.history.encoding import KEY, LABEL, NO_VALUE, Columns
from dimbal.history.options import HistoryOptions
from dimbal.history.recipe import Feature, Recipe, dtype_of, uses_labels
from dimbal.kernels import windows
from dimbal.kernels.grouping import dense_codes, link_rows
from dimbal.kernels.jit import frozen
from dimbal.table.block import TIME
from dimbal.table.layout import LARGEST

_MICROSECONDS = 1e6


@dataclass(frozen=True, eq=False)
class SortedRows:
    """Rows by time and then in the order that they came, with what windows of all lengths share."""

    times: np.ndarray
    keys: np.ndarray  # dense codes
    following: np.ndarray  # each row's next one with the same key
    firsts: np.ndarray  # each key's first row
    places: np.ndarray  # of each row among the results; negative if it has none
    n_results: int
    columns: Columns

    def windows(self, length: float) -> tuple[np.ndarray, np.ndarray]:
        """The first row of each row's window, and of each period."""
        periods = windows.period_bounds(self.times, length)
        links = self.keys, self.following, self.firsts
        return windows.window_starts(self.times, *links, periods, length), periods

    def counts_before(self, is_counted: np.ndarray) -> np.ndarray:
        return windows.counts_before(self.keys, len(self.firsts), is_counted)

    def last_before(self, is_event: np.ndarray) -> np.ndarray:
        return windows.last_before(self.keys, len(self.firsts), is_event)


def sort_rows(columns: Columns, recipe: Recipe, table: HistoryOptions, n_earlier: int = 0) -> SortedRows:
    """The first `n_earlier` rows get no features. It takes `columns` over, to free its arrays early."""
    n_results = len(columns[TIME]) - n_earlier
    if _is_sorted(columns[TIME]):
        places = np.arange(-n_earlier, n_results, dtype=np.int32)
    else:
        order = _stable_order(columns[TIME])
        places = (order - n_earlier).astype(np.int32)
        for name in columns:
            columns[name] = columns[name].take(order)
    keys, n_keys = dense_codes(frozen(columns.pop(KEY)))
    rows = SortedRows(frozen(columns.pop(TIME)), keys, *link_rows(keys, n_keys), places, n_results, columns)
    for name in table.distinct:
        hashes = frozen(columns[f"distinct {name}"])
        columns[f"distinct {name}"] = np.where(hashes == NO_VALUE, -1, dense_codes(hashes)[0].view(np.int32))
    if "count" in (table.stats or ()):
        columns["rows before"] = rows.counts_before(np.ones(len(keys), bool))
    if uses_labels(table):
        columns["stops"] = rows.windows(recipe.delay)[0]
        columns["labelled before"] = rows.counts_before(columns[LABEL] != NO_VALUE)
        columns["positive before"] = rows.counts_before(columns[LABEL] == 1)
    return rows


def by_window(features: Sequence[Feature]) -> list[list[Feature]]:
    """Features that have the same window."""
    groups: dict[tuple[float, bool], list[Feature]] = {}
    for feature in features:
        groups.setdefault((feature.length, feature.uses_labels), []).append(feature)
    return list(groups.values())


def window_features(rows: SortedRows, features: Sequence[Feature], recipe: Recipe) -> Columns:
    """One of the groups of `by_window`."""
    outputs = _Outputs({(one.statistic, one.column): np.empty(rows.n_results, one.dtype) for one in features})
    if features[0].uses_labels:
        _of_labels(rows, recipe.delay + features[0].length, outputs)
    else:
        _of_activity(rows, features[0].length, outputs)
    return {one.name: _finished(outputs[one.statistic, one.column], one, recipe) for one in features}


class _Outputs(dict[tuple[str, str | None], np.ndarray]):
    """The array to fill for each statistic and column."""

    def wanted(self, *statistics: str, of: str | None = None) -> list[np.ndarray]:
        """An array for each, which is empty if it is not wanted; or no arrays if none is."""
        if not any((statistic, of) in self for statistic in statistics):
            return []
        return [self.get((statistic, of), np.empty(0, dtype_of(statistic))) for statistic in statistics]


def _of_activity(rows: SortedRows, length: float, outputs: _Outputs) -> None:
    (starts, periods), columns, places = rows.windows(length), rows.columns, rows.places
    if out := outputs.wanted("count"):
        windows.count_rows(columns["rows before"], starts, places, *out)
    if out := outputs.wanted("since_last"):
        previous = rows.last_before(np.ones(len(places), bool))
        windows.time_since(rows.times, previous, starts, length, places, *out)
    for name in {name for _, name in outputs if name}:
        if out := outputs.wanted("distinct", of=name):
            links = rows.keys, rows.following, rows.firsts
            windows.count_distinct(columns[f"distinct {name}"], *links, starts, places, *out)
        shared = rows.keys, len(rows.firsts), starts, periods, places
        if out := outputs.wanted("sum", "mean", of=name):
            windows.sum_values(frozen(columns[f"of {name}"]), *shared, *out)
        if out := outputs.wanted("max", "ratio", "zscore", of=name):
            windows.compare_values(frozen(columns[f"of {name}"]), *shared, *out)


def _of_labels(rows: SortedRows, longest: float, outputs: _Outputs) -> None:
    (starts, _), columns, places = rows.windows(longest), rows.columns, rows.places
    labels, stops = columns[LABEL], columns["stops"]
    if out := outputs.wanted("labelled", "positive_rate"):
        before = columns["labelled before"], columns["positive before"]
        windows.count_labels(*before, starts, stops, places, *out)
    if out := outputs.wanted("since_positive"):
        windows.time_since(rows.times, rows.last_before(labels == 1)[stops], starts, longest, places, *out)
    if outputs.wanted("since_negative", "positive_run"):
        negatives = rows.last_before(labels == 0)[stops]
        if out := outputs.wanted("since_negative"):
            windows.time_since(rows.times, negatives, starts, longest, places, *out)
        if out := outputs.wanted("positive_run"):
            windows.time_of_run(rows.times, labels, rows.following, negatives, starts, stops, places, *out)


def _finished(values: np.ndarray, feature: Feature, recipe: Recipe) -> np.ndarray:
    if feature.is_duration and recipe.clock.calendar:
        values /= _MICROSECONDS
    elif feature.statistic in ("sum", "ratio", "zscore"):
        values.clip(-LARGEST, LARGEST, out=values)  # Models take no more.
    return values


def _is_sorted(times: np.ndarray) -> bool:
    return bool((times[1:] >= times[:-1]).all())


def _stable_order(times: np.ndarray) -> np.ndarray:
    """NumPy sorts integers with vector instructions, and is then quick to finish what is nearly sorted."""
    order = np.interp(times, (times.min(), times.max()), (0, 2**31 - 1)).astype(np.int64)
    order <<= 32
    order |= np.arange(len(times))
    order.sort()
    order &= 2**32 - 1
    nearly = times.take(order)
    return order if _is_sorted(nearly) else order.take(nearly.argsort(kind="stable"))
