"""A source whose columns have roles, as a table."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from dimbal import events
from dimbal.containers.columns import number_type
from dimbal.errors import DataError
from dimbal.read.guesses import INDEX
from dimbal.read.roles import Declared, Roles, assign_roles, check_columns, worth_sampling
from dimbal.read.source import Source
from dimbal.table import lazy
from dimbal.table.block import AMOUNT, GROUP, PART, RECORDS, WEIGHT, Block
from dimbal.table.clock import Clock
from dimbal.table.groups import group_hashes
from dimbal.table.layout import Layout, as_numbers
from dimbal.table.lazy import Held, Lazy, as_task, call, tree
from dimbal.table.levels import as_text
from dimbal.table.rounds import compute, compute_all, together
from dimbal.table.survey import Classes, encode_block, survey_classes, survey_levels
from dimbal.table.table import Table, rows_per_block

_COLUMNS_PER_CATEGORY = 3  # As text, a category takes about the room of so many numbers.
_SAMPLE_ROWS, _SAMPLE_CELLS = 20_000, 2**22


@dataclass(frozen=True)
class TestMark:
    """Rows whose `column` has one of these values, in any letter case, are the test rows."""

    column: str
    values: Sequence[Any]

    def parts(self, frame: pd.DataFrame) -> np.ndarray:
        local, seen = pd.factorize(frame[self.column])
        marked = as_text(seen).str.lower().isin(as_text(pd.Index(self.values, dtype=object)).str.lower())
        return np.append(marked, False)[local].astype(np.int16)


@dataclass(frozen=True, eq=False)
class Dataset:
    source: Source
    declared: Declared
    roles: Roles
    layout: Layout
    classes: Classes
    block_rows: int
    mark: TestMark | None = None

    @property
    def clock(self) -> Clock | None:
        return Clock.of(self.source.schema.field(self.declared.time).type) if self.declared.time else None

    @property
    def bytes_per_row(self) -> int:
        extras = self.declared.time, self.declared.group, self.declared.amount, self.declared.weight
        numbers = len(self.layout.numeric) * np.dtype(self.layout.dtype).itemsize
        return numbers + 4 * len(self.layout.levels) + 12 + 10 * sum(map(bool, extras))

    def frames(self, columns: Sequence[str]) -> list[Lazy[pd.DataFrame]]:
        """Row `r` is in frame `r // block_rows`."""
        return self.source.frames(columns, self.block_rows)

    def table(self, with_records: bool = False) -> Table:
        bare = self._blocks(Layout(), with_records=False, lighter=repeat(None))
        blocks = self._blocks(self.layout, with_records, lighter=bare)
        return Table(blocks, self.classes.counts, self.classes.labels, self.block_rows, self.source.n_rows)

    def _blocks(self, layout: Layout, with_records: bool, lighter: Iterable[Any]) -> list[Lazy[Block]]:
        own = self.declared
        extras = [own.time, own.group, own.amount, own.weight, self.mark.column if self.mark else None]
        needed: list[Any] = [*layout.numeric, *layout.levels, own.target, *filter(None, extras)]
        frames = self.frames(self.source.schema.names if with_records else needed)
        encoder = Held(_Encoder(own, layout, self.classes.labels, self.clock, self.mark, with_records))
        return [
            lazy.source("read", _encoded, frame, i * self.block_rows, encoder, lighter=light)
            for i, (frame, light) in enumerate(zip(frames, lighter, strict=False))
        ]


async def open_dataset(source: Source, declared: Declared, mark: TestMark | None = None) -> Dataset:
    """Settle the roles, then count the classes and list the levels."""
    mentions = [(f"data.{key}", name) for key, name in declared.mentions()]
    check_columns(mentions + ([("split.column", mark.column)] if mark else []), source.schema)
    roles = await _roles(source, declared, mark)
    size = rows_per_block(source.n_rows, len(roles.numeric) + _COLUMNS_PER_CATEGORY * len(roles.categorical))
    targets = [call(_labels, frame, declared.target) for frame in source.frames([declared.target], size)]
    classes: Any
    levels: Any
    classes, levels = await together(
        [survey_classes(targets), survey_levels(source.frames(roles.categorical, size), roles.categorical)]
    )
    _check_classes(classes, declared.target, source.n_rows)
    dtype = number_type(pd.ArrowDtype(source.schema.field(name).type) for name in roles.numeric)
    return Dataset(source, declared, roles, Layout(roles.numeric, levels, dtype), classes, size, mark)


async def _roles(source: Source, declared: Declared, mark: TestMark | None) -> Roles:
    sample = pd.DataFrame()
    if columns := worth_sampling(declared, source.schema):
        runs = source.sample(columns, min(_SAMPLE_ROWS, max(1000, _SAMPLE_CELLS // len(columns))))
        sample = pd.concat(await compute_all(as_task("read-sample", run) for run in runs), ignore_index=True)
    others = dict.fromkeys(source.index_columns, INDEX) | ({mark.column: "split.column"} if mark else {})
    return assign_roles(declared, source.schema, sample, source.dictionary_columns, others)


def _labels(frame: pd.DataFrame, target: str) -> pd.Series:
    """Empty text is no label. Labels are stored as JSON, which has no decimals."""
    labels = frame[target]
    if pa.types.is_decimal(labels.dtype.pyarrow_dtype):
        return pd.Series(as_numbers(labels))
    return labels.mask(labels == "") if pd.api.types.is_string_dtype(labels) else labels


async def refuse_synthetic_rows(source: Source) -> None:
    if "_synthetic" not in source.schema.names:
        return
    frames = source.frames(["_synthetic"], rows_per_block(source.n_rows, 1))
    if await compute(tree("read-synthetic", any, [call(_has_synthetic_rows, frame) for frame in frames])):
        raise DataError(
            "The data holds synthetic rows (see its _synthetic column), and a job would test on them. "
            "Give the job the original data: it resamples inside each fold."
        )


def _has_synthetic_rows(frame: pd.DataFrame) -> bool:
    return bool(frame["_synthetic"].any())


def _check_classes(classes: Classes, target: str, n_rows: int) -> None:
    if len(classes.labels) < 2:
        found = f"only one class, {classes.labels[0]!r}" if classes.labels else "no labels"
        raise DataError(
            f"The target {target!r} has {found}; two or more are needed. Check data.target and data.filters."
        )
    fractional = any(not isinstance(label, str) and label % 1 for label in classes.labels)
    if len(classes.labels) > 20 and (fractional or np.median(classes.counts.sum(axis=0)) < 3):
        raise DataError(
            f"The target {target!r} has {len(classes.labels):,} different values, so it looks continuous "
            "rather than like classes. Name the column that holds the labels, or bin this one."
        )
    if unlabelled := n_rows - int(classes.counts.sum()):
        events.note(
            f"Left out {unlabelled:,} {'row' if unlabelled == 1 else 'rows'} with no label in {target}."
        )


@dataclass(frozen=True)
class _Encoder:
    declared: Declared
    layout: Layout
    classes: Sequence[Any]
    clock: Clock | None
    mark: TestMark | None
    with_records: bool


def _encoded(frame: pd.DataFrame, first_row: int, encoder: _Encoder) -> Block:
    own = encoder.declared
    extras: dict[str, Any] = {RECORDS: frame} if encoder.with_records else {}
    if encoder.clock:
        extras |= encoder.clock.extras(frame[own.time])
    if own.group:
        extras[GROUP] = group_hashes(frame[own.group], first_row)
    if own.amount:
        extras[AMOUNT] = np.nan_to_num(as_numbers(frame[own.amount]), posinf=0, neginf=0)
    if own.weight:
        extras[WEIGHT] = as_numbers(frame[own.weight])
    if encoder.mark:
        extras[PART] = encoder.mark.parts(frame)
    block = encode_block(
        frame, _labels(frame, own.target), first_row, encoder.layout, encoder.classes, extras
    )
    if own.weight and not (np.isfinite(block.weights) & (block.weights >= 0)).all():
        raise DataError(
            f"Weight column {own.weight!r} has missing, infinite or negative values. Mend or filter them."
        )
    return block
