"""Ensembles whose members are independent. One pass draws for all of them, and they train side by side."""

from __future__ import annotations

from dataclasses import fields
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from dimbal.engine import Constant, capacity, compute, memory, reserve_memory, visit
from dimbal.errors import JobError
from dimbal.kernels.draws import derive_seed
from dimbal.models.base import Training
from dimbal.models.ensembles.base import Ensemble, Setting, decision_tree
from dimbal.models.ensembles.draws import Plan, draw, planned_draw
from dimbal.models.ensembles.members import Member
from dimbal.models.ensembles.stumps import BoostedStumps
from dimbal.parameters import Count, NotNegative
from dimbal.sampling.strategy import Strategy
from dimbal.table.block import WEIGHT, Block
from dimbal.table.table import Table

Fraction = Annotated[float, Field(gt=0, le=1)]

_FOR_DRAWS = memory.WORK / 4  # Two folds may draw at once, and joining the blocks' draws copies them.
_GROUP_BYTES = 2**27  # of the drawn rows that one task holds, if its members had none in common


class Bagged(Ensemble):
    """How the members are divided among passes and tasks depends on the workers. The members do not."""

    async def _members(self, training: Training) -> list[Member]:
        rows, setting, cluster = training.rows, Setting.of(training), capacity()
        plans = self._plans(rows, training.seed)
        self._check_fits(plans[0], training.design)
        each = max(1, sum(one.count for one in plans[0].values())) * self._row_bytes(training.design)
        per_pass = max(1, memory.room(cluster, _FOR_DRAWS) // each)
        members: list[Member] = []
        for indices in np.array_split(np.arange(len(plans)), -(-len(plans) // per_pass)):
            size = len(indices) * each
            n_groups = cluster.threads * -(-size // (_GROUP_BYTES * cluster.threads))
            groups = [group.tolist() for group in np.array_split(indices, min(n_groups, len(indices)))]
            planned = Constant([[plans[index] for index in group] for group in groups])
            parts = [
                visit(f"train-{self.kind}-draw", draw, block, firsts, planned, self._dtype)
                for block, firsts in zip(rows.blocks, rows.first_ranks, strict=True)
            ]
            async with reserve_memory(size // cluster.workers):
                fits = (self._train_group(parts, at, group, setting) for at, group in enumerate(groups))
                members += [member for group in await compute(fits) for member in group]
        return members

    def _plans(self, rows: Table, seed: int) -> list[Plan]:
        counts = rows.class_counts
        wanted = self._wanted(counts, rows.classes)
        return [self._plan(counts, wanted, seed, index) for index in range(self.n_estimators)]


class _TreeSettings(Ensemble):
    """The parameters that a forest passes to each `DecisionTreeClassifier`.

    Parameters
    ----------
    criterion : {"gini", "entropy", "log_loss"}
        The measure of impurity that each split lowers.
    max_depth : int or None
        The most splits from a root to a leaf. None sets no limit.
    min_samples_split : int or float
        The fewest rows that a node needs to be split. A float is a share of a member's rows.
    min_samples_leaf : int or float
        The fewest rows that a leaf may have. A float is a share of a member's rows.
    min_weight_fraction_leaf : float
        The least share of a member's weight that a leaf may have.
    max_features : {"sqrt", "log2"}, int, float or None
        How many columns each split chooses among. A float is a share of them, and None is all.
    max_leaf_nodes : int or None
        The most leaves that a tree may have.
    min_impurity_decrease : float
        The least that a split must lower the impurity.
    ccp_alpha : float
        The strength of cost-complexity pruning. At 0, nothing is pruned.
    """

    criterion: Literal["gini", "entropy", "log_loss"] = "gini"
    max_depth: Count | None = None
    min_samples_split: Annotated[int, Field(ge=2)] | Fraction = 2
    min_samples_leaf: Count | Annotated[float, Field(gt=0, lt=1)] = 1
    min_weight_fraction_leaf: Annotated[float, Field(ge=0, le=0.5)] = 0.0
    max_features: Literal["sqrt", "log2"] | Count | Fraction | None = "sqrt"
    max_leaf_nodes: Annotated[int, Field(ge=2)] | None = None
    min_impurity_decrease: NotNegative = 0.0
    ccp_alpha: NotNegative = 0.0

    def _default_estimator(self, seed: int) -> Any:
        names = {one.name for one in fields(_TreeSettings)} - {one.name for one in fields(Ensemble)}
        return decision_tree(seed, **{name: getattr(self, name) for name in names})


class BalancedForest(_TreeSettings, Bagged):
    """A random forest in which each tree draws equally many rows of each class (Chen and others, 2004).

    Parameters
    ----------
    bootstrap : bool
        Whether each tree trains on a bootstrap sample of its draw.
    max_samples : int, float or None
        The most rows in that sample. A float is a share of the draw. It needs ``bootstrap``.
    """

    kind: ClassVar[str] = "balanced_forest"

    sampling_strategy: Strategy = "all"
    replacement: bool = True
    n_estimators: Count = 100
    bootstrap: bool = False
    max_samples: Count | Fraction | None = None

    def check_parameters(self) -> None:
        super().check_parameters()
        if self.max_samples is not None and not self.bootstrap:
            raise JobError("max_samples is the size of a bootstrap sample. Set bootstrap, or leave it out.")

    def _vary(
        self, rows: Block, picks: np.ndarray, width: int, random: np.random.Generator
    ) -> tuple[Block, np.ndarray]:
        if self.bootstrap:
            picks = np.sort(random.choice(picks, _part_of(len(picks), self.max_samples or 1.0)))
        # A repeated row is a heavier one, which trains faster, unless a parameter counts rows.
        if (self.min_samples_leaf, self.min_samples_split) != (1, 2):
            return super()._vary(rows, picks, width, random)
        picks, repeats = np.unique(picks, return_counts=True)
        own = rows.take(picks)
        return own.with_extras(**{WEIGHT: own.weights * repeats}), np.arange(width)


class BalancedBagging(Bagged):
    """Bagging in which each member's sample is undersampled.

    Parameters
    ----------
    max_samples : int or float
        The size of a member's sample, before it is undersampled. A float is a share of the rows.
    max_features : int or float
        How many columns a member sees. A float is a share of them.
    bootstrap : bool
        Whether the sample is drawn with replacement.
    bootstrap_features : bool
        Whether the columns are drawn with replacement.
    max_depth : int or None
        The depth of each tree. None sets no limit.
    """

    kind: ClassVar[str] = "balanced_bagging"

    n_estimators: Count = 10
    max_samples: Count | Fraction = 1.0
    max_features: Count | Fraction = 1.0
    bootstrap: bool = True
    bootstrap_features: bool = False
    max_depth: Count | None = None

    def _default_estimator(self, seed: int) -> Any:
        return decision_tree(seed, max_depth=self.max_depth)

    def _plans(self, rows: Table, seed: int) -> list[Plan]:
        """A draw from a sample is a draw from the rows, so the sample is never made. It has every class."""
        counts = rows.class_counts
        sampled = -(-counts * _part_of(rows.n_rows, self.max_samples) // rows.n_rows)
        wanted = self._wanted(sampled, rows.classes)
        by_class = {
            label: (self.bootstrap or (self.replacement and label in wanted), total, wanted.get(label, size))
            for label, (total, size) in enumerate(zip(counts.tolist(), sampled.tolist(), strict=True))
            if total
        }
        return [
            {label: planned_draw(derive_seed(seed, index, label), *how) for label, how in by_class.items()}
            for index in range(self.n_estimators)
        ]

    def _vary(
        self, rows: Block, picks: np.ndarray, width: int, random: np.random.Generator
    ) -> tuple[Block, np.ndarray]:
        columns = random.choice(width, _part_of(width, self.max_features), self.bootstrap_features)
        return rows.take(picks), np.sort(columns)


class EasyEnsemble(Bagged):
    """AdaBoost on 50 stumps, trained on each of several balanced draws (Liu and others, 2009)."""

    kind: ClassVar[str] = "easy_ensemble"

    n_estimators: Count = 10

    def _default_estimator(self, seed: int) -> Any:
        return BoostedStumps()

    @property
    def _votes(self) -> bool:
        return True


def _part_of(total: int, size: float) -> int:
    """`size` is a count, or a share if it is a float."""
    return max(1, int(total * size)) if isinstance(size, float | np.floating) else min(int(size), total)
