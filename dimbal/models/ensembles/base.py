"""What the ensembles share: how many rows a member draws, and how it is trained on them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from dimbal.engine import Lazy, fits_in_memory, memory, task
from dimbal.events import note
from dimbal.formats import EXTENDED_FORMAT_VERSION
from dimbal.kernels.draws import derive_seed
from dimbal.models.base import Model, Training
from dimbal.models.ensembles.draws import Drawn, Plan, in_precision, of_group, planned_draw
from dimbal.models.ensembles.fitted import FittedEnsemble
from dimbal.models.ensembles.members import Member
from dimbal.models.gathered import Encoded, for_training, gathered_size
from dimbal.models.incremental import explaining_refusals, fit_with
from dimbal.sampling.strategy import Strategy, check_strategy, wanted_counts
from dimbal.table.block import Block
from dimbal.table.design import Design
from dimbal.table.gathering import check_room
from dimbal.table.table import Table

_BLOCKS_IN_BATCH = 16
_FOR_PREPARED_ROWS = memory.WORK / 8  # Several folds train at once.


@dataclass(frozen=True)
class Setting:
    """What a task needs to know of the `Training`."""

    design: Design
    classes: Sequence[Any]
    seed: int

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    @staticmethod
    def of(training: Training) -> Setting:
        return Setting(training.design, training.rows.classes, training.seed)


class Ensemble(Model):
    """A model whose members each train on a balanced draw of the rows.

    Parameters
    ----------
    sampling_strategy : str, float, dict or callable
        Which classes each member undersamples, and to how many rows, as in `RandomUnderSampler`.
    replacement : bool
        Whether a member may draw a row more than once.
    n_estimators : int
        The number of members.
    """

    libraries: ClassVar[tuple[str, ...]] = ("sklearn",)
    format_version: ClassVar[int] = EXTENDED_FORMAT_VERSION
    resamples: ClassVar[bool] = True

    sampling_strategy: Strategy = "auto"
    replacement: bool = False
    if TYPE_CHECKING:  # Each kind declares it, with its own default and place in the signature.
        n_estimators: int = 10

    _keeps_estimators: ClassVar[bool] = False

    def check_parameters(self) -> None:
        super().check_parameters()
        if not callable(self.sampling_strategy):
            self._check_strategy(self.sampling_strategy)

    def _check_strategy(self, strategy: Strategy) -> None:
        check_strategy(strategy, "under-sampling")

    async def train(self, training: Training) -> FittedEnsemble:
        members = await self._members(replace(training, rows=for_training(training.rows)))
        return FittedEnsemble.of(members, training.design)

    @classmethod
    def load(cls, files: Mapping[str, bytes], design: Design) -> FittedEnsemble:
        return FittedEnsemble.from_files(files, design)

    async def _members(self, training: Training) -> list[Member]:
        raise NotImplementedError

    def _default_estimator(self, seed: int) -> Any:
        raise NotImplementedError

    def _estimator(self, seed: int, classes: Sequence[Any]) -> Any:
        """An unfitted member, which is fitted on positions in `classes`."""
        return self._default_estimator(seed)

    @property
    def _strategy(self) -> Strategy:
        return self.sampling_strategy

    @property
    def _votes(self) -> bool:
        return False

    @property
    def _dtype(self) -> Any:
        """Trees read nothing wider."""
        return np.float32

    @property
    def _keeps_rows(self) -> bool:
        return False

    def _wanted(self, counts: np.ndarray, classes: Sequence[Any]) -> dict[int, int]:
        """How many rows a member draws from each class that it undersamples."""
        wanted = wanted_counts(self._strategy, "under-sampling", counts, classes)
        for label, count in wanted.items():
            if 0 < counts[label] < count:
                note(
                    f"{type(self).__name__}: class {classes[label]!r} already has fewer rows than "
                    f"sampling_strategy={self._strategy!r} asks for, so each member draws as many as it has."
                )
        return {label: min(count, int(counts[label])) for label, count in wanted.items()}

    def _plan(self, counts: np.ndarray, wanted: Mapping[int, int], seed: int, index: int) -> Plan:
        """A draw at random from the `wanted` strata, and all of the others."""
        return {
            stratum: planned_draw(
                derive_seed(seed, index, stratum),
                self.replacement and stratum in wanted,
                total,
                wanted.get(stratum, total),
            )
            for stratum, total in enumerate(counts.tolist())
            if total
        }

    def _row_bytes(self, design: Design) -> int:
        return design.n_numeric * self._dtype().itemsize + 4 * len(design.levels) + 32

    def _check_fits(self, plan: Plan, design: Design) -> None:
        n_rows = sum(one.count for one in plan.values())
        work, size = f"Each member of {type(self).__name__} trains", gathered_size(n_rows, design.width)
        otherwise = "leave out oversampling, or give sampling_strategy a smaller row count for each class"
        check_room(work, n_rows, size, otherwise)

    async def _for_many_passes(self, training: Training) -> Table:
        """The prepared rows, held on the workers if they fit."""
        rows = training.rows
        if not fits_in_memory(rows.n_rows * self._row_bytes(training.design), _FOR_PREPARED_ROWS):
            return rows
        narrow = rows.map(in_precision, self._dtype)
        return await training.once(("prepared", self._dtype), lambda: narrow.persist("train-prepare"))

    def _train_group(
        self, parts: Sequence[Lazy[list[Drawn]]], group: int, indices: Sequence[int], setting: Setting
    ) -> Lazy[list[Member]]:
        """The members with these indices, from each block's draws. Only their own rows go to their task."""
        name, joined = f"train-{self.kind}", []
        for start in range(0, len(parts), _BLOCKS_IN_BATCH):
            joined.append(task(f"{name}-join", of_group, [*parts[start : start + _BLOCKS_IN_BATCH]], group))
        return task(name, self._fit_group, joined, indices, setting)

    def _fit_group(self, parts: list[Drawn], indices: Sequence[int], setting: Setting) -> list[Member]:
        rows, picks = Drawn.concat(parts)
        members = []
        for index, own in zip(indices, picks, strict=True):
            random = np.random.default_rng([setting.seed, index])
            own_rows, columns = self._vary(rows, own, setting.design.width, random)
            members.append(self._fit_member(own_rows, columns, setting, int(random.integers(2**31))))
        return members

    def _vary(
        self, rows: Block, picks: np.ndarray, width: int, random: np.random.Generator
    ) -> tuple[Block, np.ndarray]:
        """A member's rows, given its draw, and its columns."""
        return rows.take(picks), np.arange(width)

    def _arrays(self, rows: Block, setting: Setting, columns: np.ndarray, seed: int) -> tuple[Any, Any, Any]:
        matrix, labels, weights = Encoded(setting.design)(rows)
        # The copy is in column order, in which trees read fastest. A draw may have no weight at all.
        return matrix.T[columns].T, labels, weights if weights is not None and weights.any() else None

    def _fit_member(self, rows: Block, columns: np.ndarray, setting: Setting, seed: int) -> Member:
        matrix, labels, weights = self._arrays(rows, setting, columns, seed)
        present, dense = np.unique(labels, return_inverse=True)  # XGBoost allows no gaps among the labels.
        classes = [setting.classes[label] for label in present]
        estimator = self._estimator(seed, classes) if len(present) > 1 else decision_tree(seed)
        with explaining_refusals(estimator):
            fit_with(estimator.fit, matrix, dense, weights)
        seen = np.unique(rows.rows) if self._keeps_rows else None
        member = Member(estimator, present, columns, setting.n_classes, self._votes, seen)
        return replace(
            member, trees=member.flat_trees(), estimator=estimator if self._keeps_estimators else None
        )


def decision_tree(seed: int, **settings: Any) -> Any:
    from sklearn.tree import DecisionTreeClassifier

    return DecisionTreeClassifier(**settings, random_state=seed)
