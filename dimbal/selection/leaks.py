"""Stops a comparison whose held-out rows would be given away."""

from __future__ import annotations

from typing import TYPE_CHECKING

from dimbal.errors import DataError
from dimbal.read.leaks import leaking_features

if TYPE_CHECKING:
    from dimbal.selection.experiment import Experiment


async def check_leaks(experiment: Experiment) -> None:
    dataset, final = experiment.dataset, experiment.final
    if dataset.declared.features is None and (leaks := await leaking_features(final.train, dataset.layout)):
        raise DataError(
            f"Column {', '.join(map(repr, leaks))} alone gives the label away, so it is probably not known "
            "when a row is scored. Add it to data.drop or, if it is known then, list it in data.features."
        )
