"""An ensemble whose later members draw more of the rows that the earlier ones found hard."""

from __future__ import annotations

from operator import attrgetter
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np
from pydantic import Field

from dimbal.engine import Constant, call, compute, persist, together, tree_reduce, visit
from dimbal.kernels.draws import apportion, derive_seed
from dimbal.models.base import Training
from dimbal.models.ensembles.base import Ensemble, Setting, decision_tree
from dimbal.models.ensembles.draws import Drawn, Plan, draw
from dimbal.models.ensembles.members import Member, all_classes
from dimbal.parameters import Count
from dimbal.table.block import Block


class _Hardness(NamedTuple):
    """What a block keeps from one member to the next: four bytes a row, which Dask may spill."""

    of_rows: np.ndarray  # the mean probability that the members so far give to a row's wrong classes
    totals: np.ndarray  # (1, 2, strata): each stratum's size, and its summed hardness


class SelfPaced(Ensemble):
    """The self-paced ensemble of Liu and others (2020).

    Parameters
    ----------
    k_bins : int
        Into how many bins of hardness the rows of an undersampled class are divided.
    max_depth : int or None
        The depth of each tree. None sets no limit.
    """

    kind: ClassVar[str] = "self_paced"

    n_estimators: Count = 50
    k_bins: Annotated[int, Field(ge=1, le=100)] = 5
    max_depth: Count | None = None

    def _default_estimator(self, seed: int) -> Any:
        return decision_tree(seed, max_depth=self.max_depth)

    async def _members(self, training: Training) -> list[Member]:
        name, setting, k = f"train-{self.kind}", Setting.of(training), self.k_bins
        wanted = self._wanted(training.rows.class_counts, training.rows.classes)
        self._check_fits(self._plan(training.rows.class_counts, wanted, training.seed, 0), training.design)
        rows, members = await self._for_many_passes(training), list[Member]()
        hardness: list[Any] = [None] * len(rows.blocks)
        counts = np.kron(rows.counts, np.arange(k) == 0)  # (blocks, classes x bins); at first all are easy
        sums = np.zeros(counts.shape[1])
        for index in range(self.n_estimators):
            if members:
                shared = Constant(members[-1]), index, setting, k
                scored = [
                    visit(f"{name}-score", _hardness, block, last, *shared)
                    for block, last in zip(rows.blocks, hardness, strict=True)
                ]
                totals = tree_reduce(
                    name, np.concatenate, [call(attrgetter("totals"), one) for one in scored]
                )
                work: list[Any] = [persist(scored), compute(totals)]
                hardness, by_block = await together(work)
                counts, sums = by_block[:, 0].astype(np.int64), by_block[:, 1].sum(axis=0)
            plan = self._paced(counts.sum(axis=0), sums, wanted, training.seed, index)
            parts = [
                visit(f"{name}-draw", _draw_by_bin, *of_block, plan, k, self._dtype)
                for of_block in zip(rows.blocks, hardness, counts.cumsum(axis=0) - counts, strict=True)
            ]
            members += await compute(self._train_group(parts, 0, [index], setting))
        return members

    def _paced(
        self, sizes: np.ndarray, sums: np.ndarray, wanted: dict[int, int], seed: int, index: int
    ) -> Plan:
        """At first every bin adds the same hardness to the draw. At the end, every bin adds as many rows."""
        pace = np.tan(np.pi / 2 * max(index, 1) / (self.n_estimators + 1))
        weights, by_bin = (sizes > 0) / (sums / np.maximum(sizes, 1) + pace), dict[int, int]()
        for label, count in wanted.items():
            bins = np.arange(self.k_bins) + label * self.k_bins
            limits = np.full(len(bins), count) if self.replacement else sizes[bins]
            shares = _filled(derive_seed(seed, "bins", index, label), count, weights[bins], limits)
            by_bin |= dict(zip(bins.tolist(), shares.tolist(), strict=True))
        return self._plan(sizes, by_bin, seed, index)


def _filled(seed: int, total: int, weights: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """Shares of `total` by weight. What a bin cannot supply goes to the others."""
    shares = np.zeros(len(weights), np.int64)
    while rest := total - int(shares.sum()):
        shares = np.minimum(shares + apportion(seed, rest, weights * (shares < limits)), limits)
    return shares


def _hardness(
    block: Block, last: _Hardness | None, member: Member, n_members: int, setting: Setting, k_bins: int
) -> _Hardness:
    shares = all_classes(member.scores(block, setting.design))
    new = 1 - shares[np.arange(len(block)), block.labels].astype(np.float32)
    mean = new if last is None else last.of_rows + (new - last.of_rows) / n_members
    strata, n_strata = _strata(block, mean, k_bins), setting.n_classes * k_bins
    return _Hardness(mean, np.array([[np.bincount(strata, weights, n_strata) for weights in (None, mean)]]))


def _strata(block: Block, hardness: np.ndarray, k_bins: int) -> np.ndarray:
    return block.labels.astype(np.int32) * k_bins + np.minimum(
        (hardness * k_bins).astype(np.int32), k_bins - 1
    )


def _draw_by_bin(
    block: Block, last: _Hardness | None, first_ranks: np.ndarray, plan: Plan, k_bins: int, dtype: Any
) -> list[Drawn]:
    strata = _strata(block, np.zeros(1) if last is None else last.of_rows, k_bins)
    return draw(block, first_ranks, [[plan]], dtype, strata)
