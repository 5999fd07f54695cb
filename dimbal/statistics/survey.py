"""The counting pass that comes before a table: its classes, and the levels of its categories."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dimbal.engine import Lazy, compute, tree_reduce, visit
from dimbal.errors import DataError
from dimbal.table.levels import as_text, levels_of
from dimbal.table.spelling import INITIALS, label_key

MAX_CLASSES = 1_000
MAX_LEVELS = 1_000_000


@dataclass(frozen=True)
class Classes:
    labels: list[Any]  # sorted
    counts: np.ndarray  # (blocks, classes), without the rows that have no label


class _Values(NamedTuple):
    distinct: pd.Index
    has_missing: bool


async def survey_classes(targets: Sequence[Lazy[Any]]) -> Classes:
    """As `survey_labels`, but refuses two spellings of a label, since y is returned unchanged."""
    classes = await survey_labels(targets)
    for first, *others in spellings_by_class(classes.labels):
        if others and (isinstance(first, str) or isinstance(others[-1], str)):
            raise DataError(
                f"y has the labels {first!r} and {others[0]!r}, which look like one class. Spell them alike "
                "or, if they are different classes, number them with scikit-learn's LabelEncoder."
            )
    return classes


def spellings_by_class(labels: Sequence[Any]) -> list[list[Any]]:
    """Y, N, T and F join their words only where those occur too: they may be classes of their own."""
    spellings, words = defaultdict(list), {str(label).strip().lower() for label in labels}
    for label in labels:
        word = INITIALS.get(str(label).strip().lower())
        spellings[label_key(word if word in words else label)].append(label)
    return list(spellings.values())


async def survey_labels(targets: Sequence[Lazy[Any]]) -> Classes:
    """Count the labels in each block's target, a Series or an array."""
    parts = [visit("read-labels", _count_labels, target) for target in targets]
    per_block = await compute(tree_reduce("read-labels", _concat_counts, parts))
    labels = _sorted({label for counted in per_block for label in counted})
    counts = [[counted.get(label, 0) for label in labels] for counted in per_block]
    return Classes(labels, np.array(counts, np.int64).reshape(len(per_block), len(labels)))


async def survey_levels(
    frames: Sequence[Lazy[pd.DataFrame]], columns: Sequence[Hashable]
) -> dict[Hashable, pd.Index]:
    """The sorted levels of each column."""
    if not columns:
        return {}
    parts = [visit("read-levels", _distinct, frame, tuple(columns)) for frame in frames]
    distinct = await compute(tree_reduce("read-levels", _union_by_column, parts))
    return {name: _as_levels(*values) for name, values in distinct.items()}


def _count_labels(target: Any) -> list[dict[Any, int]]:
    positions, labels = pd.factorize(target)
    _refuse_many_classes(len(labels))
    counts = np.bincount(positions + 1, minlength=len(labels) + 1)[1:]
    return [{label: int(n) for label, n in zip(labels.tolist(), counts, strict=True) if _is_present(label)}]


def _concat_counts(parts: list[list[dict[Any, int]]]) -> list[dict[Any, int]]:
    per_block = [counted for part in parts for counted in part]
    _refuse_many_classes(len(set().union(*per_block)))
    return per_block


def _refuse_many_classes(count: int) -> None:
    if count > MAX_CLASSES:
        raise DataError(
            f"The target has more than {MAX_CLASSES:,} different values, so it looks continuous rather than "
            "like classes. Name the column that holds the labels, or bin this one."
        )


def _distinct(records: Any, columns: Sequence[Hashable]) -> dict[Hashable, _Values]:
    frame = pd.DataFrame(records, copy=False)
    return {name: _Values(_plain(pd.factorize(frame[name])[1]), frame[name].hasnans) for name in columns}


def _plain(values: pd.Index) -> pd.Index:
    """NumPy's numbers as they are, and anything else as Python objects."""
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "if":
        return values
    return pd.Index(list(filter(_is_present, values.tolist())), dtype=object, tupleize_cols=False)


def _as_levels(values: pd.Index, has_missing: bool) -> pd.Index:
    if values.dtype != object:
        return pd.Index(np.sort(values).astype(object), dtype=object)
    levels = pd.Index(_sorted(values), dtype=object, tupleize_cols=False)
    return levels_of([*levels[~as_text(levels).duplicated()], *[None] * has_missing])


def _union(parts: list[_Values]) -> _Values:
    is_mixed = len({part.distinct.dtype for part in parts}) > 1
    values = np.concatenate([part.distinct.to_numpy(object if is_mixed else None) for part in parts])
    distinct = pd.Index(pd.unique(values), dtype=values.dtype, tupleize_cols=False)
    return _Values(distinct, any(part.has_missing for part in parts))


def _union_by_column(parts: list[dict[Hashable, _Values]]) -> dict[Hashable, _Values]:
    unions = {name: _union([part[name] for part in parts]) for name in parts[0]}
    for name, values in unions.items():
        if len(values.distinct) > MAX_LEVELS:
            raise DataError(
                f"Column {name!r} has more than {MAX_LEVELS:,} levels, which is too many for a category. "
                "Leave it out of the features, or group its levels."
            )
    return unions


def _is_present(value: Any) -> bool:
    """Arrow tells NaN from null, and pandas then counts NaN as a value."""
    return not pd.isna(value)


def _sorted(values: Iterable[Any]) -> list[Any]:
    return sorted(values, key=lambda value: (isinstance(value, str), value))
