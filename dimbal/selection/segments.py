"""A candidate's test metrics for each value of a column."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from dimbal import events
from dimbal.engine import Lazy, compute, memory, task, tree_reduce
from dimbal.metrics.estimates import estimate_by_segment
from dimbal.selection.compare import Outcome
from dimbal.selection.experiment import Experiment
from dimbal.table.block import Block
from dimbal.table.levels import as_text
from dimbal.table.spelling import tidy

MOST_SEGMENTS = 50

_MISSING, _OTHER = "(missing)", "(other)"
_MOST_COUNTED = 100_000  # values; rarer ones are forgotten, so that a column of ids takes bounded memory
_SEGMENT = "segment"
_BYTES_PER_ROW = 64


async def segments_of(
    experiment: Experiment, outcome: Outcome, column: str, frames: Sequence[Lazy[pd.DataFrame]]
) -> dict[str, dict[str, Any]]:
    """By value, most rows first. `frames` hold the column for each block of the outcome's test scores."""
    scored = outcome.test_scores
    assert scored
    counts = [task("segments", _count_values, frame, column) for frame in frames]
    values = await compute(task("segments", _commonest, tree_reduce("segments", _merge_counts, counts)))
    if len(values) > MOST_SEGMENTS:
        events.note(
            f"evaluate.by: {column!r} has over {MOST_SEGMENTS} values in the test rows. The {MOST_SEGMENTS} "
            f"commonest have their own figures, and the rest are pooled in {_OTHER}."
        )
    names = pd.Index([*(value for value in values[:MOST_SEGMENTS] if value != _OTHER), _OTHER], dtype=object)
    labelled = await scored.map(_with_segments, column, names, each=frames).persist_if_fits(
        "segments", scored.n_rows * _BYTES_PER_ROW * max(1, len(scored.classes) // 2), memory.WORK / 8
    )
    context, rule = experiment.context_of(experiment.final), (outcome.calibration, outcome.threshold)
    found = await estimate_by_segment(labelled, context, rule, experiment.protocol.seed, _SEGMENT)
    return {names[position]: one.summary() for position, one in found.items()}


def _spelt(values: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each row's position in a list of names. As in features, stray spaces and 3.0 for 3 do not count."""
    positions, distinct = pd.factorize(values)
    texts = np.where([value == value for value in distinct], as_text(pd.Index(distinct, dtype=object)), "")
    return positions % (len(texts) + 1), [tidy(text) or _MISSING for text in [*texts, ""]]


def _count_values(frame: pd.DataFrame, column: str) -> pd.Series:
    positions, names = _spelt(frame[column])
    return _merge_counts([pd.Series(np.bincount(positions, minlength=len(names)), names)])


def _merge_counts(parts: Sequence[pd.Series]) -> pd.Series:
    counts = pd.concat(parts).groupby(level=0).sum()
    return counts[counts > 0].sort_values(ascending=False, kind="stable").head(_MOST_COUNTED)


def _commonest(counts: pd.Series) -> list[str]:
    return counts.index[: MOST_SEGMENTS + 1].tolist()


def _with_segments(block: Block, frame: pd.DataFrame, column: str, segments: pd.Index) -> Block:
    positions, names = _spelt(frame[column])
    codes = segments.get_indexer(pd.Index(names, dtype=object)) % len(segments)  # The last is for the others.
    return block.with_extras(**{_SEGMENT: codes.astype(np.int16)[positions]})
