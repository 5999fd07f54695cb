"""AdaBoost in which each member trains on a balanced draw, and is judged on all the rows."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from dimbal.engine import Constant, call, compute, persist, together, tree_reduce, visit
from dimbal.models.base import Training
from dimbal.models.ensembles.base import Ensemble, Setting, decision_tree
from dimbal.models.ensembles.draws import draw
from dimbal.models.ensembles.members import Member
from dimbal.models.ensembles.stumps import samme_weight
from dimbal.parameters import Count, Positive
from dimbal.table.block import WEIGHT, Block
from dimbal.table.design import Design


class _Judged(NamedTuple):
    """What a block keeps from one member to the next: five bytes a row, which Dask may spill."""

    weights: np.ndarray  # on which the last member was judged
    is_wrong: np.ndarray


class RUSBoost(Ensemble):
    """AdaBoost with random undersampling before each member (Seiffert and others, 2010).

    Parameters
    ----------
    n_estimators : int
        The most members. Boosting ends early if one is perfect, or no better than chance.
    learning_rate : float
        The factor of each member's weight.
    max_depth : int or None
        The depth of each tree. None sets no limit.
    """

    kind: ClassVar[str] = "rusboost"

    n_estimators: Count = 50
    learning_rate: Positive = 1.0
    max_depth: Count | None = 1

    def _default_estimator(self, seed: int) -> Any:
        return decision_tree(seed, max_depth=self.max_depth)

    @property
    def _votes(self) -> bool:
        return True

    async def _members(self, training: Training) -> list[Member]:
        name, setting, counts = f"train-{self.kind}", Setting.of(training), training.rows.class_counts
        wanted = self._wanted(counts, training.rows.classes)
        self._check_fits(self._plan(counts, wanted, training.seed, 0), training.design)
        rows, members = await self._for_many_passes(training), list[Member]()
        judged: list[Any] = [None] * len(rows.blocks)
        factors = np.ones(2)
        for index in range(self.n_estimators):
            plan, weighted = (
                self._plan(counts, wanted, training.seed, index),
                rows.map(_reweighted, factors, each=judged),
            )
            parts = [
                visit(f"{name}-draw", draw, block, firsts, [[plan]], self._dtype)
                for block, firsts in zip(weighted.blocks, rows.first_ranks, strict=True)
            ]
            [member] = await compute(self._train_group(parts, 0, [index], setting))
            sent = Constant(member)
            judging = [
                visit(f"{name}-judge", _judge, block, sent, training.design) for block in weighted.blocks
            ]
            totals = tree_reduce(name, np.concatenate, [call(_right_and_wrong, one) for one in judging])
            work: list[Any] = [persist(judging), compute(totals)]
            judged, by_block = await together(work)
            right, wrong = by_block.sum(axis=0)
            error = float(wrong / (right + wrong))
            say = samme_weight(error, max(len(plan), 2)) * (self.learning_rate if error else 1)
            if say or not members:
                members.append(replace(member, weight=say or 1.0, error=error))
            if not (say and error):
                break
            factors = np.array([np.exp(-say), 1])
            factors *= rows.n_rows / (factors @ [right, wrong])  # to a mean weight of 1
        return members


def _reweighted(block: Block, last: _Judged | None, factors: np.ndarray) -> Block:
    if last is None:
        return block
    return block.with_extras(**{WEIGHT: last.weights * np.where(last.is_wrong, factors[1], factors[0])})


def _judge(block: Block, member: Member, design: Design) -> _Judged:
    margins = member.scores(block, design)
    chosen = margins[:, 0] > 0 if margins.shape[1] == 1 else margins.argmax(axis=1)
    return _Judged(block.weights.astype(np.float32), chosen != block.labels)


def _right_and_wrong(judged: _Judged) -> np.ndarray:
    return np.bincount(judged.is_wrong, judged.weights, 2)[None]
