"""What all samplers share. Each supplies `_resample`, from one table to another."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from dimbal.errors import DataError, JobError
from dimbal.parameters import Configurable, RandomState, seed_of
from dimbal.sampling.context import SamplingContext
from dimbal.sampling.one_task import in_one_task, suits_one_task
from dimbal.sampling.searches import PlannedSearch
from dimbal.sampling.strategy import Direction, Strategy, check_strategy, wanted_counts
from dimbal.table.table import Table

_LIBRARY_ONLY = {"passthrough": "data.id or data.drop", "categorical_features": "data.categorical"}


class Step(Configurable):
    """Anything that a job can list under `[[samplers]]`."""

    def expected_counts(self, counts: np.ndarray, classes: Sequence[Any]) -> np.ndarray:
        """At most how many rows each class ends with. Raises if there are too few to work with."""
        return counts

    def searches(self, counts: np.ndarray, classes: Sequence[Any]) -> list[PlannedSearch]:
        """The neighbour searches that take most of its time, from which a job estimates that time."""
        return []

    async def resample(self, table: Table, context: SamplingContext) -> Table:
        raise NotImplementedError


class Sampler(Step):
    """A step that adds or drops rows.

    Parameters
    ----------
    sampling_strategy : str, float, dict, list or callable
        Which classes to resample, and to how many rows.

        - A name: ``"minority"``, ``"majority"``, ``"not minority"``, ``"not majority"`` or ``"all"``.
          Oversampling brings those classes up to the largest, and undersampling down to the smallest.
          ``"auto"`` is ``"not majority"`` when rows are added, and ``"not minority"`` when they are dropped.
        - A float: the ratio of minority rows to majority rows afterwards, for two classes.
        - A dict: the number of rows that each class ends with.
        - A list: the classes to clean. `TomekLinks` and `EditedNearestNeighbours` take a name or a list.
        - A callable: it is given ``y``, and returns one of the above.
    """

    sampling_strategy: Strategy = "auto"

    _sampling_type: ClassVar[Direction]  # imbalanced-learn's name for it

    @classmethod
    def from_job(cls, parameters: dict[str, Any]) -> Self:
        for name in parameters.keys() & _LIBRARY_ONLY.keys():
            raise JobError(
                f"In a job, columns get their roles under [data]: use {_LIBRARY_ONLY[name]}, not {name}."
            )
        return super().from_job(parameters)

    def check_parameters(self) -> None:
        super().check_parameters()
        if not callable(self.sampling_strategy):
            check_strategy(self.sampling_strategy, self._sampling_type)

    def expected_counts(self, counts: np.ndarray, classes: Sequence[Any]) -> np.ndarray:
        expected = counts.copy()
        for label, wanted in self._changes(counts, classes).items():
            self._check_counts(counts, classes, label)
            expected[label] = counts[label] if self._sampling_type == "clean-sampling" else wanted
        return expected

    async def resample(self, table: Table, context: SamplingContext) -> Table:
        counts, classes = table.class_counts, table.classes
        expected = self.expected_counts(counts, classes)
        changes = self._changes(counts, classes)
        for label, wanted in self._wanted(counts, classes).items():
            if label not in changes and wanted != counts[label]:
                more = "already has more" if wanted < counts[label] else "already has fewer"
                context.refuse(
                    f"{type(self).__name__}: class {classes[label]!r} {more} rows than "
                    f"sampling_strategy={self.sampling_strategy!r} asks for",
                    f"It has {counts[label]:,} and {wanted:,} were asked for; change sampling_strategy.",
                )
            elif not changes and context.unattended:
                context.warn(
                    f"{type(self).__name__}: the classes already meet the ratio, so nothing is added."
                )
        if (random_state := getattr(self, "random_state", None)) is not None:
            context = replace(context, seed=seed_of(random_state))
        if suits_one_task(table, len(changes), int(expected.sum()), context):
            return await in_one_task(lambda rows, alone: self._resample(rows, changes, alone), table, context)
        return await self._resample(table, changes, context) if changes else table

    async def _resample(self, table: Table, wanted: dict[int, int], context: SamplingContext) -> Table:
        """Bring each class in `wanted` to its count."""
        raise NotImplementedError

    def _check_counts(self, counts: np.ndarray, classes: Sequence[Any], label: int) -> None:
        """Raise if the class cannot be resampled."""

    def _require(self, have: int, need: int, of: str, parameter: str | None = None) -> None:
        if have < need:
            setting = f" with {parameter}={getattr(self, parameter)}" if parameter else ""
            lower = f"Lower {parameter}, or bring" if parameter and have > 1 else "Bring"
            raise DataError(
                f"{type(self).__name__}{setting} needs {need} or more rows of {of}, "
                f"but there {'is' if have == 1 else 'are'} {have}. {lower} more rows of it."
            )

    def _wanted(self, counts: np.ndarray, classes: Sequence[Any]) -> dict[int, int]:
        return wanted_counts(self.sampling_strategy, self._sampling_type, counts, classes)

    def _changes(self, counts: np.ndarray, classes: Sequence[Any]) -> dict[int, int]:
        """The wanted counts that this sampler can reach, given that it only adds or only drops rows."""
        wanted = self._wanted(counts, classes)
        if self._sampling_type == "over-sampling":
            return {label: count for label, count in wanted.items() if count > counts[label]}
        if self._sampling_type == "under-sampling":
            return {label: count for label, count in wanted.items() if count <= counts[label]}
        return wanted


class RandomSampler(Sampler):
    """A sampler that makes random draws.

    Parameters
    ----------
    random_state : int, RandomState, Generator or None
        The seed. The same seed gives the same rows, however the input is partitioned.
    """

    random_state: RandomState = None


class TakesNJobs(Sampler):
    """A sampler whose counterpart in imbalanced-learn has `n_jobs`.

    Parameters
    ----------
    n_jobs : int or None
        Ignored, because Dask decides what runs in parallel. imbalanced-learn code may pass it.
    """

    n_jobs: int | None = None
