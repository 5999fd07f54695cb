"""Copies of existing rows, optionally with noise."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dimbal.engine import compute
from dimbal.errors import JobError
from dimbal.kernels.draws import derive_seed, uniform
from dimbal.parameters import NotNegative
from dimbal.sampling.context import SamplingContext
from dimbal.sampling.oversampling import OverSampler, as_synthetic, synthetic_table
from dimbal.statistics.moments import moments
from dimbal.table.block import Block
from dimbal.table.table import Table


class RandomOverSampler(OverSampler):
    """Repeat rows drawn at random.

    Parameters
    ----------
    shrinkage : float, dict or None
        Adds Gaussian noise to the numeric columns of the copies. At 1, the noise has Silverman's bandwidth.
        A dict gives a factor for each class. None makes exact copies.
    """

    shrinkage: NotNegative | Mapping[Any, NotNegative] | None = None

    def _check_counts(self, counts: np.ndarray, classes: Sequence[Any], label: int) -> None:
        self._require(counts[label], 1, f"class {classes[label]!r}")
        self._shrinkage_of(classes[label])

    def _shrinkage_of(self, label: Any) -> float:
        if not isinstance(self.shrinkage, Mapping):
            return self.shrinkage or 0.0
        by_name = {str(name): factor for name, factor in self.shrinkage.items()}
        if str(label) not in by_name:
            raise JobError(f"shrinkage needs a factor for every oversampled class, and lacks {label!r}.")
        return by_name[str(label)]

    async def _new_rows(self, table: Table, label: int, rows: range, context: SamplingContext) -> Table:
        members = await context.members(table, label)
        noise = None
        if shrinkage := self._shrinkage_of(table.classes[label]):
            width = len(context.space.scale)
            silverman = (4 / ((width + 2) * table.n_rows)) ** (1 / (width + 4))
            noise = shrinkage * silverman * (await compute(moments("resample-spread", members))).std
        sizes = members.counts[:, label]
        return synthetic_table(table, label, rows, context, _copies, members.blocks, sizes, noise)


def _copies(members: Block, span: range, seed: int, noise: np.ndarray | None) -> Block:
    rows = np.arange(span.start, span.stop)
    copies = as_synthetic(members.view((uniform(seed, rows) * len(members)).astype(np.int64)), rows)
    if noise is None:
        return copies
    from scipy.special import ndtri  # a tenth of a second to import

    cells = np.arange(span.start * len(noise), span.stop * len(noise))
    numbers, gaussian = copies.to_numpy(), ndtri(uniform(derive_seed(seed, "noise"), cells).clip(2.0**-53))
    return replace(copies, numbers=(numbers + gaussian.reshape(numbers.shape) * noise).astype(numbers.dtype))
