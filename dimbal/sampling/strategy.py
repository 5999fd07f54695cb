"""imbalanced-learn's `sampling_strategy`, turned into a row count for each class that it names."""

from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from typing import Any, Literal

import numpy as np

from dimbal.errors import DataError, JobError, did_you_mean

Strategy = str | float | Mapping[Any, Any] | list[Any] | Callable[..., Any]
Direction = Literal["over-sampling", "under-sampling", "clean-sampling"]

_NAMES = ("auto", "all", "minority", "majority", "not minority", "not majority")


def check_strategy(strategy: Strategy, direction: Direction) -> None:
    """Refuse a strategy that is wrong whatever the data."""
    problem = None
    if isinstance(strategy, str):
        if strategy.replace(".", "").isdigit():
            problem = "Write a ratio without quotes."
        elif strategy not in _NAMES:
            problem = did_you_mean(strategy, _NAMES)
        elif strategy == ("majority" if direction == "over-sampling" else "minority"):
            problem = f"That class cannot be the only one in {direction}; use 'auto'."
    elif (direction == "clean-sampling") != isinstance(strategy, list):
        problem = "Cleaning samplers take a name or a list of classes; the others a name, a ratio or counts."
    elif isinstance(strategy, Mapping):
        if not all(isinstance(count, int | np.integer) and count >= 0 for count in strategy.values()):
            problem = "Give each class a whole number of rows, 0 or more."
    elif isinstance(strategy, int | float | np.number) and not 0 < strategy <= 1:
        problem = "The ratio is minority / majority after resampling, so it must be above 0 and at most 1."
    if problem:
        raise JobError(f"Cannot use sampling_strategy={strategy!r}. {problem}")


def wanted_counts(
    strategy: Strategy, direction: Direction, counts: np.ndarray, classes: Sequence[Any]
) -> dict[int, int]:
    """How many rows each named class should end with, by position in `classes`."""
    minority, majority = minority_of(counts), int(counts.argmax())
    if isinstance(strategy, Mapping):
        return dict(sorted((_position(label, classes), int(count)) for label, count in strategy.items()))
    is_oversampling = direction == "over-sampling"
    target = int(counts[majority if is_oversampling else minority])
    if isinstance(strategy, list):
        return dict.fromkeys(sorted(_position(label, classes) for label in strategy), target)
    if not isinstance(strategy, str):
        if len(classes) != 2:
            raise DataError(
                f"A ratio as sampling_strategy needs two classes, and there are {len(classes)}. "
                "Give a row count for each class, or a name such as 'auto'."
            )
        ratio = Fraction(str(strategy))  # 0.29 * 100 is just under 29 in floating point.
        target = int(target * ratio if is_oversampling else target / ratio)
    name = strategy if isinstance(strategy, str) else "auto"
    if name == "auto":
        name = "not majority" if is_oversampling else "not minority"
    named = minority if name.endswith("minority") else majority
    return {
        label: target
        for label in range(len(classes))
        if name == "all" or (label == named) != name.startswith("not")
    }


def minority_of(counts: np.ndarray) -> int:
    """The smallest class that has any rows."""
    return int(np.where(counts > 0, counts, np.inf).argmin())


def _position(label: Any, classes: Sequence[Any]) -> int:
    for position, known in enumerate(classes):
        if label == known or str(label) == str(known):  # Keys in a job file are always text.
            return position
    raise DataError(
        f"sampling_strategy names class {label!r}, which is absent. {did_you_mean(label, classes)}"
    )
