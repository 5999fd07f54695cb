"""Features that give the label away on their own."""

from collections.abc import Hashable

import numpy as np

from dimbal.engine import compute, task
from dimbal.statistics.sample import evenly_spaced
from dimbal.table.block import Block
from dimbal.table.layout import Layout
from dimbal.table.table import Table

_ROWS_PER_CLASS = 4_000
_SAMPLE_CELLS = 2**23
_LEAKING_RECALL = 0.99
# The fewest rows, in all and in each class, at which a perfect feature is not just luck. A code, or a value
# that only one class has, needs fewer rows than a measurement.
_FEWEST_FOR_A_CODE = 30, 4
_FEWEST_FOR_A_MEASUREMENT = 200, 50
_MOST_CODES_PER_CLASS = 3


async def leaking_features(table: Table, layout: Layout) -> list[Hashable]:
    """The features that each predict every class in one half of a sample, after learning from the other."""
    sample_rows = min(40_000, _SAMPLE_CELLS // layout.width)
    per_class = max(_FEWEST_FOR_A_MEASUREMENT[1], min(_ROWS_PER_CLASS, sample_rows // len(table.classes)))
    leaks = await compute(task("read-leaks", _leaks, evenly_spaced("read-leaks", table, per_class)))
    return [name for name, leak in zip([*layout.numeric, *layout.levels], leaks, strict=True) if leak]


def _leaks(sample: Block) -> list[bool]:
    order = np.argsort(sample.labels, kind="stable")
    order = order[np.bincount(sample.labels)[sample.labels[order]] >= _FEWEST_FOR_A_CODE[1]]
    labels = np.unique(sample.labels[order], return_inverse=True)[1]
    columns = (column[order].astype(np.float64) for column in (*sample.to_numpy().T, *sample.codes.T))
    return [_gives_away(np.nan_to_num(values, nan=-1e300), labels) for values in columns]


def _gives_away(values: np.ndarray, labels: np.ndarray) -> bool:
    """The labels are sorted, so that the even rows and the odd rows each hold half of every class."""
    counts = np.bincount(labels)
    if len(counts) < 2:
        return False
    guesses = np.empty_like(labels)
    guesses[1::2] = _nearest(values[::2], labels[::2], values[1::2])
    guesses[::2] = _nearest(values[1::2], labels[1::2], values[::2])
    if (np.bincount(labels, guesses == labels) / counts).min() < _LEAKING_RECALL:
        return False
    varied = [len(np.unique(run)) > _MOST_CODES_PER_CLASS for run in np.split(values, counts.cumsum()[:-1])]
    in_all, per_class = _FEWEST_FOR_A_MEASUREMENT if sum(varied) > 1 else _FEWEST_FOR_A_CODE
    return len(labels) >= in_all and bool(np.sort(counts)[-2] >= per_class)


def _nearest(known: np.ndarray, labels: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The commonest class among the rows with the nearest value, with the classes weighted equally."""
    n_classes = int(labels.max()) + 1
    seen, local = np.unique(known, return_inverse=True)
    votes = np.bincount(local * n_classes + labels, minlength=len(seen) * n_classes).reshape(-1, n_classes)
    winners = (votes / votes.sum(axis=0)).argmax(axis=1)
    return winners[np.searchsorted(seen[:-1] / 2 + seen[1:] / 2, values)]
