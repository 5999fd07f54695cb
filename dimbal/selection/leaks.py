"""Stops a comparison in which a feature, or a copy of a training row, reveals held-out labels."""

from collections.abc import Sequence

import numpy as np

from dimbal.engine import compute, together
from dimbal.errors import DataError
from dimbal.history.options import OF_VALUES
from dimbal.read.copies import FEWEST_ORIGINALS, Copies, find_copies
from dimbal.read.leaks import leaking_features
from dimbal.selection.experiment import Experiment
from dimbal.split.base import Fold
from dimbal.table.block import Block
from dimbal.table.table import Table

_LEAKED_SHARE = 0.05  # of a class's held-out rows


async def check_leaks(experiment: Experiment) -> None:
    await together([_check_features(experiment), _check_copies(experiment)])


async def _check_features(experiment: Experiment) -> None:
    dataset, final = experiment.dataset, experiment.final
    if dataset.declared.features is not None:
        return
    recipe, safe = experiment.recipe, set()
    if recipe:  # History can leak only through a column that it sums, and most of those are features too.
        made = (one for table in recipe.tables for one in recipe.features(table))
        safe = {
            one.name for one in made if one.statistic not in OF_VALUES or one.column in dataset.layout.numeric
        }
    if leaks := [name for name in await leaking_features(final.train, dataset.layout) if name not in safe]:
        raise DataError(
            f"Column {', '.join(map(repr, leaks))} alone gives the label away, so it is probably not known "
            "when a row is scored. Add it to data.drop or, if it is known then, list it in data.features."
        )


async def _check_copies(experiment: Experiment) -> None:
    dataset, final = experiment.dataset, experiment.final
    if dataset.declared.duplicates:
        return
    if not (copies := await find_copies(dataset, Table.concat([final.train, final.held_out]))):
        return
    for side, folds in (("test", [final]), ("validation", experiment.folds)):
        held_out, leaked = await _held_out_and_leaked(copies, folds)
        for label in np.unique(copies.labels[leaked]).tolist():
            in_class = copies.labels == label
            share = leaked[in_class].sum() / held_out[in_class].sum()
            if share >= _LEAKED_SHARE and len(set(copies.originals[leaked & in_class])) >= FEWEST_ORIGINALS:
                raise DataError(
                    f"About {share:.0%} of the {side} rows of class {dataset.classes.labels[label]!r} are "
                    "copies of training rows, which chance cannot explain, so a model could score them from "
                    'memory. Set data.duplicates = "drop" to use each row once or, if new rows will repeat '
                    'old ones as often, "keep".'
                )


async def _held_out_and_leaked(copies: Copies, folds: Sequence[Fold]) -> tuple[np.ndarray, np.ndarray]:
    """Which of the sampled rows are held out in some fold, and which have a copy in its training rows."""
    sides = await compute(
        table.without_features.reduce("split-copies", _rows_among, np.concatenate, copies.rows)
        for fold in folds
        for table in (fold.train, fold.held_out)
    )
    held_out, leaked = np.zeros((2, len(copies.rows)), bool)
    for train, held in zip(sides[::2], sides[1::2], strict=True):
        is_held, known = np.isin(copies.rows, held), copies.originals[np.isin(copies.rows, train)]
        held_out |= is_held
        leaked |= is_held & np.isin(copies.originals, known[known >= 0])
    return held_out, leaked


def _rows_among(block: Block, rows: np.ndarray) -> np.ndarray:
    return block.rows[np.isin(block.rows, rows)]
