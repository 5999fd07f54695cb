"""The one pass of `dimbal monitor` over the features. It counts, and sets the labelled rows' scores aside."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from dimbal.engine import task
from dimbal.errors import DataError
from dimbal.job.commands.monitor_times import Times
from dimbal.job.commands.scoring import Scored
from dimbal.kernels.draws import derive_seed, uniform
from dimbal.metrics.estimates import period_starts
from dimbal.metrics.threshold import predict
from dimbal.serving.drift import Drift
from dimbal.storage import Location
from dimbal.table.block import DAY, TIME, Block
from dimbal.table.encoding import encode_block
from dimbal.table.layout import Layout
from dimbal.table.spelling import INITIALS, MISSING_TEXTS, label_key
from dimbal.table.spill import read_block, write_block
from dimbal.table.table import Table

BY_DAY = "rows", "alerts", "labelled_rows", "too_young"
LEFT_OUT = "trained_on", "too_little_history"


@dataclass(frozen=True, eq=False)
class Counting:
    times: Times
    drift: Drift
    drift_share: float  # of the rows, which are drawn at random
    target: str | None  # None if no label may be used
    roles: Mapping[str, str]  # the columns of "groups", "amounts" and "weights" that the data has
    folder: Location

    @property
    def columns(self) -> list[str]:
        return [name for name in (self.times.column, self.target, *self.roles.values()) if name]


@dataclass(frozen=True, eq=False)
class Counts:
    left_out: np.ndarray  # as in `LEFT_OUT`
    by_day: dict[int, np.ndarray]  # as in `BY_DAY`
    bins: dict[int, np.ndarray]  # by each period's first day
    classes: dict[int, np.ndarray]  # by the number of each block that has labelled rows

    @staticmethod
    def merge(parts: list[Counts]) -> Counts:
        by_key = (_added(getattr(part, name) for part in parts) for name in ("by_day", "bins", "classes"))
        return Counts(np.sum([part.left_out for part in parts], axis=0), *by_key)

    def labelled(self, folder: Location, classes: Sequence[Any], model: int, row_limit: int) -> Table:
        """One model's raw scores of the labelled rows."""
        width = len(classes) if len(classes) > 2 else 1
        columns = slice(model * width, (model + 1) * width)
        blocks = [
            task("evaluate-load", _load, folder / str(n), columns, is_source=True) for n in self.classes
        ]
        counts = np.array(list(self.classes.values()))
        return Table(blocks, counts, classes, int(counts.sum(axis=1).max()), row_limit)


def count_block(*arguments: Any) -> Counts:
    """Takes a `Scored` for each model, and then the `Counting`."""
    *of_models, counting = arguments
    scored, times = of_models[0], counting.times
    model, frame, block = scored.model, scored.frame, scored.block
    extras = times.clock.extras(frame[times.column]) if times.clock else {TIME: np.zeros(len(frame))}
    days = extras[DAY] if times.period else np.zeros(len(frame), np.int32)
    was_seen = (extras[TIME] <= times.trained_until) & times.has_new_rows
    unscored = np.any([one.unscored for one in of_models], axis=0) & ~was_seen
    is_used, is_young = ~(was_seen | unscored), extras[TIME] > times.labelled_until

    labels, is_old = np.full(len(frame), -1, np.int16), is_used & ~is_young
    if counting.target:
        labels[is_old] = _labels_of(frame[counting.target][is_old], model.index["classes"])
    classes = {}
    if (is_labelled := labels >= 0).any():
        _set_aside(of_models, is_labelled, labels, days, counting)
        classes[scored.number] = np.bincount(labels[is_labelled], minlength=len(model.classes_))

    positive, first_day, n_days = model.calibration.positive, int(days.min()), int(np.ptp(days)) + 1
    is_alert = predict(scored.log_odds, model.calibration, model.decision_threshold) == positive
    masks = is_used, is_used & is_alert, is_labelled, is_used & is_young
    totals = np.array([np.bincount(days[mask] - first_day, minlength=n_days) for mask in masks])
    by_day = {first_day + day: totals[:, day] for day in np.flatnonzero(totals[0]).tolist()}

    drawn = np.flatnonzero(is_used & (uniform(derive_seed(0, "drift"), block.rows) < counting.drift_share))
    scores = model.calibration.probabilities(scored.log_odds[drawn])[:, positive]
    bins = counting.drift.counts(block.take(drawn), scores, period_starts(times.period or "day", days[drawn]))
    return Counts(np.array([was_seen.sum(), unscored.sum()]), by_day, bins, classes)


def _set_aside(
    of_models: Sequence[Scored],
    is_labelled: np.ndarray,
    labels: np.ndarray,
    days: np.ndarray,
    counting: Counting,
) -> None:
    first, which = of_models[0], slice(None) if is_labelled.all() else np.flatnonzero(is_labelled)
    frame = first.frame[list({*counting.roles.values()})].iloc[which]
    columns: dict[str, Any] = {role: frame[name] for role, name in counting.roles.items()}
    block = encode_block(frame, Layout(), int(first.block.rows[0]), extras={DAY: days[which]}, **columns)
    scores = np.hstack([one.log_odds[which] for one in of_models])
    write_block(replace(block, numbers=scores, labels=labels[which]), counting.folder / str(first.number))


def _load(file: Location, columns: slice) -> Block:
    block = read_block(file)
    return replace(block, numbers=np.ascontiguousarray(block.to_numpy()[:, columns]))


def _labels_of(column: pd.Series, classes: Sequence[Any]) -> np.ndarray:
    """Each label's position among the classes, in any spelling, or -1 where there is none."""
    by_key = {_key(text): -1 for text in MISSING_TEXTS} | {_key(one): i for i, one in enumerate(classes)}
    local, seen = pd.factorize(column)
    positions = [classes.index(one) if one in classes else by_key.get(_key(one)) for one in seen.tolist()]
    if None in positions:
        raise DataError(
            f"The target {column.name!r} holds {seen.tolist()[positions.index(None)]!r}, but the model's "
            f"classes are {', '.join(map(repr, classes[:20]))}. Correct it, or leave it empty if the label "
            "is not known."
        )
    return np.array([*positions, -1], np.int16)[local]


def _key(label: Any) -> Any:
    return label_key(INITIALS.get(str(label_key(label)), label))


def _added(parts: Iterable[Mapping[int, np.ndarray]]) -> dict[int, np.ndarray]:
    sums: dict[int, np.ndarray] = {}
    for part in parts:
        for key, counts in part.items():
            sums[key] = sums.get(key, 0) + counts
    return dict(sorted(sums.items()))
