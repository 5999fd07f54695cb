"""Turns the labels in a job's files into classes, and chooses the positive one."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dimbal import events
from dimbal.errors import DataError
from dimbal.statistics.survey import Classes, spellings_by_class
from dimbal.table.spelling import INITIALS, label_key, tidy

NEAR_BALANCE = 0.6  # the larger class's share, at most

_STRAY_RATIO, _RATIO_BESIDE_0_AND_1, _PLACEHOLDER_RATIO = 10, 5, 2
_RARE_SHARE = 0.05
_FEWEST_ROWS = 3  # one to test on, and one for each of two folds
_PLACEHOLDERS = {
    *(-1, -9, -99, -999, 99, 999, 9999),
    *("?", "-", "na", "n/a", "nan", "none", "null", "unknown"),
}


def merge_spellings(surveyed: Classes, target: str, exact: bool) -> tuple[Classes, dict[str, str]]:
    """The classes, and the class of each label that is spelt otherwise. Blank text is no label."""
    totals = dict(zip(surveyed.labels, surveyed.counts.sum(axis=0).tolist(), strict=True))
    labels = [label for label in surveyed.labels if label_key(label) != ""]
    if exact or not all(isinstance(label, str) for label in labels):
        members = {label: [label] for label in labels}
    else:
        members = {_usual_spelling(alike, totals): alike for alike in spellings_by_class(labels)}
    names = sorted(members)
    counts = np.zeros((len(surveyed.counts), len(names)), np.int64)
    for position, name in enumerate(names):
        counts[:, position] = surveyed.counts[:, list(map(surveyed.labels.index, members[name]))].sum(axis=1)
    if merged := [", ".join(map(repr, alike[:4])) for alike in members.values() if len(alike) > 1]:
        events.note(
            f"In {target}, these are spellings of one class: {'; and '.join(merged[:5])}. To keep them "
            "apart, list the target in data.categorical."
        )
    return Classes(names, counts), {text: name for name in members for text in members[name] if text != name}


def _usual_spelling(labels: list[str], totals: dict[str, int]) -> str:
    """The shortest spelling but for an initial, and of equally short ones the commonest."""
    counts: Counter[str] = Counter()
    for label in labels:
        counts[label.strip()] += totals[label]
    return min(
        counts,
        key=lambda text: (text != tidy(text), text.lower() in INITIALS, len(text), -counts[text], text),
    )


def check_classes(classes: Classes, target: str) -> None:
    if len(classes.labels) < 2:
        found = f"only one class, {_with_count(classes, 0)}" if classes.labels else "no labels"
        raise DataError(
            f"The target {target!r} has {found}; two or more are needed. Bring more rows, or check "
            "data.target and data.filters."
        )
    fractional = any(not isinstance(label, str) and label % 1 for label in classes.labels)
    if len(classes.labels) > 20 and (fractional or np.median(classes.counts.sum(axis=0)) < 3):
        raise DataError(
            f"The target {target!r} has {len(classes.labels):,} different values, so it looks continuous "
            "rather than like classes. Name the column that holds the labels, or bin this one."
        )


def check_class_sizes(classes: Classes, positive: int, target: str, respelt: Mapping[str, str]) -> None:
    """Refuse a class that is needed, but that no split can share among training, validation and test."""
    small = np.flatnonzero(classes.counts.sum(axis=0) < _FEWEST_ROWS).tolist()
    if not small or (positive not in small and len(classes.labels) > 2):
        return
    remedy = "check data.target and data.filters"
    if len(classes.labels) - len(small) >= 2:
        remedy = f"leave out such classes with {_filter_without(classes, small, target, respelt)}"
    found = _with_count(classes, positive if positive in small else small[0])
    raise DataError(
        f"The target {target!r} has the label {found}, but a class needs {_FEWEST_ROWS} to train, validate "
        f"and test on. Bring more rows of it, or {remedy}."
    )


def refuse_stray_labels(classes: Classes, target: str, respelt: Mapping[str, str]) -> None:
    """A few mistyped labels would be the rarest class, and so become the default positive class."""
    if not (strays := stray_classes(classes)):
        return
    counts, listed = classes.counts.sum(axis=0), ", ".join(_with_count(classes, i) for i in strays[:5])
    raise DataError(
        f"The target {target!r} has {listed}, where the next rarest class has "
        f"{counts[counts > counts[strays].max()].min():,}. If that is a stray value, leave it out with "
        f"{_filter_without(classes, strays, target, respelt)}. If it is a class, name the class of interest "
        "in data.positive."
    )


def _with_count(classes: Classes, position: int) -> str:
    count = classes.counts[:, position].sum()
    return f"{classes.labels[position]!r} in {count:,} {'row' if count == 1 else 'rows'}"


def _filter_without(
    classes: Classes, positions: Sequence[int], target: str, respelt: Mapping[str, str]
) -> str:
    values = [classes.labels[position] for position in positions]
    values += [spelling for spelling, label in respelt.items() if label in values]
    return f"data.filters = {json.dumps([[target, 'not in', values]], ensure_ascii=False)}"


def note_unlabelled(classes: Classes, target: str, n_rows: int) -> None:
    if unlabelled := n_rows - int(classes.counts.sum()):
        rows = "row" if unlabelled == 1 else "rows"
        events.note(f"Left out {unlabelled:,} {rows} with no label in {target}.")


def stray_classes(classes: Classes) -> list[int]:
    """The rarest classes, if they are far rarer than the next class and at least two classes remain."""
    counts = classes.counts.sum(axis=0)
    order = np.argsort(counts, kind="stable").tolist()
    keys = [label_key(label) for label in classes.labels]
    for n_strays in range(len(order) - 2, 0, -1):
        largest, following = order[n_strays - 1 : n_strays + 1]
        ratio = _RATIO_BESIDE_0_AND_1 if {keys[i] for i in order[n_strays:]} == {0, 1} else _STRAY_RATIO
        if _is_placeholder(keys[largest], keys):  # -1 can be a real class, but hardly a rare one.
            is_rare = counts[largest] < min(_RARE_SHARE * counts.sum(), counts.mean() / 2)
            ratio = 1 if is_rare else _PLACEHOLDER_RATIO
        if counts[largest] * ratio <= counts[following]:
            return order[:n_strays]
    return []


def _is_placeholder(key: Any, keys: list[Any]) -> bool:
    """Where the classes are numbered up to 98, 99 is simply the next."""
    return key in _PLACEHOLDERS and (isinstance(key, str) or key < 0 or key - 1 not in keys)


def is_near_balance(classes: Classes) -> bool:
    counts = classes.counts.sum(axis=0)
    return len(counts) == 2 and bool(counts.max() <= NEAR_BALANCE * counts.sum())


def default_positive(classes: Classes) -> int:
    """The rarest class, or the last of several. Near balance it is "yes", as the rarer one is chance."""
    yes = [position for position, label in enumerate(classes.labels) if label_key(label) in (1, "y")]
    if yes and is_near_balance(classes):
        return yes[-1]
    return len(classes.labels) - 1 - int(classes.counts.sum(axis=0)[::-1].argmin())


def find_class(wanted: Any, classes: Classes) -> int | None:
    """The position of the class with this name, or with another spelling of it."""
    for key_of in (str, label_key):
        if key_of(wanted) in (keys := list(map(key_of, classes.labels))):
            return keys.index(key_of(wanted))
    return None
