"""Learns the target encoding, and gives training rows values that their own labels had no part in.

The rows are divided into parts, and each part is encoded with the label counts of other parts. The division
follows the job's split, so that a model trusts the encoding only as far as it holds for held-out rows.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Literal, NamedTuple

import numpy as np

from dimbal.engine import Lazy, compute, persist, task
from dimbal.kernels.draws import uniform
from dimbal.prepare.target_encoding import EncodedLevels, Prior, encoded_classes
from dimbal.statistics.sample import proportional
from dimbal.table.block import GROUP, PARENT, REAL_CODES, SYNTHETIC, TIME, Block
from dimbal.table.table import Table

_PARTS = 5
_SAMPLED_TIMES = 10_000
_MOST_COUNTS = 2**21  # levels times classes; beyond it, a column's rarest levels are left out
_NAME = "prepare-encoding"


@dataclass(frozen=True)
class Parts:
    """Consecutive periods if there are `edges`, and else random parts that keep each group together."""

    seed: int
    edges: np.ndarray | None

    @staticmethod
    async def of(rows: Table, seed: int, ordered: bool) -> Parts:
        if not ordered:
            return Parts(seed, None)
        sample = proportional(_NAME, rows.without_features, _SAMPLED_TIMES, all_blocks=True)
        return Parts(seed, await compute(task(_NAME, _period_edges, sample)))

    def of_rows(self, block: Block) -> np.ndarray:
        """A row that a sampler added is in its parent's part."""
        if self.edges is not None:
            return np.searchsorted(self.edges, _times(block), side="right")
        keys = block.extras.get(GROUP, _real_rows(block))
        return (uniform(self.seed, keys) * _PARTS).astype(np.int64)

    def visible_to(self, part: int) -> np.ndarray:
        """A mask of the parts whose labels may encode this one."""
        return np.arange(_PARTS) != part if self.edges is None else np.arange(_PARTS) < part


@dataclass(frozen=True, eq=False)
class CrossFitted:
    """The encoding of each column: from all the rows, and for each part of them."""

    parts: Parts
    classes: np.ndarray
    whole: Mapping[int, EncodedLevels]
    by_part: Mapping[int, EncodedLevels]  # The parts' inputs lie side by side.

    def __sizeof__(self) -> int:
        return 2 * sum(one.values.nbytes for one in (*self.whole.values(), *self.by_part.values()))

    def values_of(self, block: Block) -> list[np.ndarray]:
        """For each encoded column, the inputs of training rows that went through `with_real_codes`."""
        parts, positions, found = self.parts.of_rows(block), np.arange(len(block)), []
        for column, encoded in self.by_part.items():
            values = encoded.values_of(block.extras[REAL_CODES][:, column])
            values = values.reshape(len(block), _PARTS, len(self.classes))
            found.append(values[positions, parts])
            if SYNTHETIC in block.extras and PARENT not in block.extras:
                added = block.extras[SYNTHETIC]
                found[-1][added] = self._least_telling(values[added], block.labels[added])
        return found

    def _least_telling(self, values: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """For added rows whose parents are not known: the part that says least for the row's own class.

        That is the part of the level's real rows of that class, from which the row was made.
        """
        signs = np.where(labels[:, None] == self.classes, 1, -1)
        return values[np.arange(len(values)), np.einsum("rpc,rc->rp", values, signs).argmin(axis=1)]


class _Sums(NamedTuple):
    keys: np.ndarray  # sorted; each packs a code, a part and a label
    weights: np.ndarray


class _Tally(NamedTuple):
    columns: list[_Sums]
    class_weights: np.ndarray  # (2, classes): the summed weights, and their summed squares


@dataclass(frozen=True, eq=False)
class LabelCounts:
    """The weight of each level's rows, by part and class. It stays on the workers."""

    parts: Parts
    columns: Sequence[int]
    classes: np.ndarray
    tally: Lazy[_Tally]

    @staticmethod
    async def of(rows: Table, columns: Sequence[int], seed: int, ordered: bool) -> LabelCounts:
        parts = await Parts.of(rows, seed, ordered)
        tally = await persist(rows.reduce(_NAME, _tally, _merge, tuple(columns), parts, len(rows.classes)))
        return LabelCounts(parts, columns, encoded_classes(rows.class_counts), tally)

    async def encode(
        self, kept: tuple[np.ndarray, ...]
    ) -> tuple[Mapping[int, EncodedLevels], Lazy[CrossFitted]]:
        """The encoding for new rows, and that for the training rows, of all but the `kept` levels."""
        kept_by_column = {column: kept[column] for column in self.columns}
        fitted = await persist(task(_NAME, _cross_fit, self.tally, kept_by_column, self.parts, self.classes))
        return await compute(task(_NAME, getattr, fitted, "whole")), fitted


def with_real_codes(block: Block) -> Block:
    """SMOTE takes a new row's level from its neighbours, whose labels that level's counts hold."""
    return block.with_extras(**{REAL_CODES: block.codes})


def with_cross_fitted(block: Block, fitted: CrossFitted) -> Block:
    return with_inputs(block, fitted.values_of(block))


def with_inputs(block: Block, inputs: list[np.ndarray]) -> Block:
    numbers = block.to_numpy()
    return replace(block, numbers=np.hstack([numbers, *inputs], dtype=numbers.dtype)) if inputs else block


def _real_rows(block: Block) -> np.ndarray:
    return block.extras.get(PARENT, block.rows)


def _times(block: Block) -> np.ndarray:
    return block.extras.get(TIME, _real_rows(block))


def _period_edges(sample: Block) -> np.ndarray:
    return np.quantile(_times(sample), np.arange(1, _PARTS) / _PARTS)


def _tally(block: Block, columns: Sequence[int], parts: Parts, n_classes: int) -> _Tally:
    weights = np.where(block.extras.get(SYNTHETIC, False), 0.0, block.weights)
    cells = parts.of_rows(block) * n_classes + block.labels
    return _Tally(
        [_summed(block.codes[:, i].astype(np.int64) * _PARTS * n_classes + cells, weights) for i in columns],
        np.array([np.bincount(block.labels, weights**power, n_classes) for power in (1, 2)]),
    )


def _merge(tallies: list[_Tally]) -> _Tally:
    def add(first: _Sums, second: _Sums) -> _Sums:
        return _summed(np.append(first.keys, second.keys), np.append(first.weights, second.weights), "stable")

    columns = zip(*(tally.columns for tally in tallies), strict=True)
    return _Tally(
        [reduce(add, sums) for sums in columns], np.sum([tally.class_weights for tally in tallies], axis=0)
    )


def _summed(keys: np.ndarray, weights: np.ndarray, sort: Literal["stable"] | None = None) -> _Sums:
    """A stable sort is the fastest for keys that are two sorted runs."""
    order = np.argsort(keys, kind=sort)
    keys = keys[order]
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    return _Sums(keys[starts], np.add.reduceat(weights[order], starts))


def _cross_fit(
    tally: _Tally, kept: Mapping[int, np.ndarray], parts: Parts, classes: np.ndarray
) -> CrossFitted:
    totals, squares = tally.class_weights
    rows_per_weight = totals / np.where(squares > 0, squares, 1)  # Kish's effective number of rows
    whole, by_part = {}, {}
    for (column, left_out), sums in zip(kept.items(), tally.columns, strict=True):
        codes, counts = _counts_by_level(sums, left_out, len(totals))
        counts *= rows_per_weight
        prior = Prior.of(counts.sum(axis=1), classes)
        whole[column] = EncodedLevels(codes, prior.encode(counts.sum(axis=1)))
        values = [prior.encode(parts.visible_to(part) @ counts) for part in range(_PARTS)]
        by_part[column] = EncodedLevels(codes, np.hstack(values, dtype=np.float32))
    return CrossFitted(parts, classes, whole, by_part)


def _counts_by_level(sums: _Sums, left_out: np.ndarray, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """The sorted codes of the levels to encode, and their counts, of shape (levels, parts, classes)."""
    codes, cells = np.divmod(sums.keys, _PARTS * n_classes)
    totals = np.bincount(codes, sums.weights, left_out.max(initial=0) + 1)
    totals[left_out] = 0
    commonest = np.argsort(-totals, kind="stable")[: _MOST_COUNTS // n_classes]
    chosen = np.sort(commonest[totals[commonest] > 0])
    places = np.full(len(totals), len(chosen))  # The other levels go to a spare last row.
    places[chosen] = np.arange(len(chosen))
    counts = np.zeros((len(chosen) + 1, _PARTS * n_classes))
    counts[places[codes], cells] = sums.weights
    return chosen, counts[:-1].reshape(-1, _PARTS, n_classes)
