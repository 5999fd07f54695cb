"""SMOTE, then a cleaning of the result."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from dimbal.sampling.base import TakesNJobs
from dimbal.sampling.baselines import Chain
from dimbal.sampling.cleaning import Cleaner, EditedNearestNeighbours, TomekLinks
from dimbal.sampling.context import SamplingContext
from dimbal.sampling.oversampling import OverSampler
from dimbal.sampling.searches import PlannedSearch
from dimbal.sampling.smote import SMOTE
from dimbal.table.table import Table


class _SmoteThenClean(TakesNJobs, OverSampler):
    """SMOTE, then a cleaning sampler.

    Parameters
    ----------
    smote : SMOTE or None
        The oversampler. None is ``SMOTE()``. If it sets no ``random_state`` or ``sampling_strategy``,
        it uses those given here.
    """

    smote: SMOTE | None = None

    @classmethod
    def from_job(cls, parameters: dict[str, Any]) -> Self:
        """The two parts are tables of their own parameters, as in `smote.k_neighbors = 3`."""
        built = dict(parameters)
        for name, part, defaults in (
            ("smote", SMOTE, {}),
            ("tomek", TomekLinks, {"sampling_strategy": "all"}),
            ("enn", EditedNearestNeighbours, {"sampling_strategy": "all"}),
        ):
            if isinstance(built.get(name), dict):
                built[name] = part.from_job(defaults | built[name])
        return super().from_job(built)

    def expected_counts(self, counts: np.ndarray, classes: Sequence[Any]) -> np.ndarray:
        return self._chain().expected_counts(counts, classes)

    def searches(self, counts: np.ndarray, classes: Sequence[Any]) -> list[PlannedSearch]:
        return self._chain().searches(counts, classes)

    async def resample(self, table: Table, context: SamplingContext) -> Table:
        return await self._chain().resample(table, context)

    def _cleaner(self) -> Cleaner:
        raise NotImplementedError

    def _smote(self) -> SMOTE:
        """The inner SMOTE, with this sampler's seed and strategy where it sets none."""
        smote = self.smote or SMOTE()
        if smote.random_state is None:
            smote = replace(smote, random_state=self.random_state)
        if smote.sampling_strategy == "auto":
            smote = replace(smote, sampling_strategy=self.sampling_strategy)
        return smote

    def _chain(self) -> Chain:
        return Chain(steps=[self._smote(), self._cleaner()])


class SMOTETomek(_SmoteThenClean):
    """SMOTE, then drop both rows of every Tomek link.

    Parameters
    ----------
    tomek : TomekLinks or None
        The cleaning sampler. None is ``TomekLinks(sampling_strategy="all")``.
    """

    tomek: TomekLinks | None = None

    def _cleaner(self) -> Cleaner:
        return self.tomek or TomekLinks(sampling_strategy="all")


class SMOTEENN(_SmoteThenClean):
    """SMOTE, then edited nearest neighbours on every class.

    Parameters
    ----------
    enn : EditedNearestNeighbours or None
        The cleaning sampler. None is ``EditedNearestNeighbours(sampling_strategy="all")``.
    """

    enn: EditedNearestNeighbours | None = None

    def _cleaner(self) -> Cleaner:
        return self.enn or EditedNearestNeighbours(sampling_strategy="all")
