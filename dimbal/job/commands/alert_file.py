"""Writes ranked alerts as the parts of one CSV file. No task holds more than a few blocks of them."""

from __future__ import annotations

import codecs
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from dimbal import events
from dimbal.engine import Constant, Lazy, compute, task, tree_reduce
from dimbal.job.commands.alert_ranking import ranks_of
from dimbal.job.commands.scoring import Scored
from dimbal.job.commands.spreadsheet import cells_of, csv_lines, has_marks
from dimbal.job.store.output import Draft, whole_files
from dimbal.serving.decision import carried_names
from dimbal.serving.reasons import Reasons
from dimbal.serving.saved_model import SavedModel
from dimbal.storage import Location

_ALERTS_PER_TASK, _FILES_PER_TASK = 8192, 16
_LINES_PER_PART = 2**17


@dataclass(frozen=True, eq=False)
class AlertColumns:
    model: SavedModel
    shown: Sequence[str]  # the input's columns
    numbered: bool  # whether `_row` stands in for ids
    reasons: Reasons
    plain: bool  # whether the cells go without the marks that protect them in a spreadsheet

    @property
    def names(self) -> list[str]:
        first, reasons = ["rank", "score", *["_row"] * self.numbered], self.reasons.names
        return [*first, *carried_names(self.shown, [*first, *reasons]), *reasons]

    def table(self, frame: pd.DataFrame, alerts: np.ndarray, ranks: np.ndarray) -> pa.Table:
        """As text."""
        calibration, scores = self.model.calibration, np.ascontiguousarray(alerts["score"])
        if self.model.decision_threshold:
            scores = calibration.against_rest(scores, calibration.positive)
        reasons = self.reasons.columns(frame, self.model.encode(frame), calibration.positive)
        columns = [ranks, scores, *[alerts["row"]] * self.numbered, *(frame[name] for name in self.shown)]
        cells = [cells_of(pa.array(one), self.plain) for one in (*columns, *reasons.values())]
        return pa.table(cells, self.names)


def set_aside(scored: Scored, rows: np.ndarray, columns: Sequence[str], folder: Location) -> None:
    """Saves some rows of a block, in a file that is named after the first of them."""
    table = pa.table({name: scored.frame[name].array for name in columns}).take(rows - scored.block.rows[0])
    # A dictionary would bring all the block's values along.
    plain = [
        one.with_type(one.type.value_type) if pa.types.is_dictionary(one.type) else one
        for one in table.schema
    ]
    _save(table.cast(pa.schema(plain)), rows, folder / str(rows[0]))


async def write_alerts(
    ranked: Lazy[np.ndarray], folder: Location, columns: AlertColumns, draft: Draft
) -> int:
    """From the rows set aside in `folder` to a header and lines in `draft.parts`. Returns their number."""
    starts = sorted(int(file.name) for file in whole_files(folder))
    lines, shared = draft.scratch / "lines", Constant(columns)
    counts = await compute(task("explain-count", _count_by_file, ranked, starts))
    batches = [
        task("explain", _explain, ranked, [folder / str(starts[i]) for i in batch], shared, lines)
        for batch in _batches(counts)
    ]
    await compute(tree_reduce("explain", sum, batches))
    parts = [
        task("explain-write", _write_part, lines / str(number), draft.parts / f"{number + 1:06}")
        for number in range(-(-counts.sum() // _LINES_PER_PART))
    ]
    written = await compute(parts)
    header = csv_lines([cells_of(pa.array(columns.names), columns.plain).to_pylist()])
    if not columns.plain:
        if not (header.isascii() and all(is_ascii for is_ascii, _ in written)):
            header = codecs.BOM_UTF8 + header  # Without it, Excel reads the file in the computer's encoding.
        if any(is_marked for _, is_marked in written):
            events.note(
                "Some cells have a tab or an apostrophe, so that a spreadsheet keeps them as text. For a "
                "script that needs the exact values, pass --plain."
            )
    (draft.parts / "000000").write_bytes(header)
    return int(counts.sum())


def _count_by_file(ranked: np.ndarray, starts: list[int]) -> np.ndarray:
    return np.bincount(np.searchsorted(starts, ranked["row"], "right") - 1, minlength=len(starts))


def _batches(counts: np.ndarray) -> list[list[int]]:
    """The files that hold alerts, in runs that are each worth a task."""
    batches: list[list[int]] = []
    for number in np.flatnonzero(counts).tolist():
        if (
            not batches
            or len(batches[-1]) == _FILES_PER_TASK
            or counts[batches[-1]].sum() >= _ALERTS_PER_TASK
        ):
            batches.append([])
        batches[-1].append(number)
    return batches


def _explain(ranked: np.ndarray, files: list[Location], columns: AlertColumns, lines: Location) -> int:
    """Saves the cells of these files' alerts, in a folder for each part of the list that they belong to."""
    table, rows = _load(files)
    places = np.flatnonzero((ranked["row"] >= rows[0]) & (ranked["row"] <= rows[-1]))
    frame = table.take(np.searchsorted(rows, ranked["row"][places])).to_pandas(types_mapper=pd.ArrowDtype)
    cells = columns.table(frame, ranked[places], ranks_of(ranked)[places])
    for number in np.unique(places // _LINES_PER_PART).tolist():
        at = np.flatnonzero(places // _LINES_PER_PART == number)
        _save(cells.take(at), places[at], lines / str(number) / files[0].name)
    return len(places)


def _write_part(pieces: Location, part: Location) -> tuple[bool, bool]:
    """Returns whether it is all ASCII, and whether any cell is marked as text."""
    cells, places = _load(whole_files(pieces))
    content = csv_lines(
        zip(*(column.to_pylist() for column in cells.take(np.argsort(places)).columns), strict=True)
    )
    part.write_bytes(content, durable=False)
    return content.isascii(), has_marks(content)


def _save(table: pa.Table, numbers: np.ndarray, file: Location) -> None:
    """With a number for each row."""
    table, sink = table.add_column(0, "", pa.array(numbers)), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    file.write_bytes(sink.getvalue(), durable=False)


def _load(files: Sequence[Location]) -> tuple[pa.Table, np.ndarray]:
    table = pa.concat_tables(pa.ipc.open_stream(file.read_bytes()).read_all() for file in files)
    return table.remove_column(0), table[0].to_numpy()
