"""Gives a source's columns their roles, and encodes its rows as a table."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count, repeat
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from dimbal import events
from dimbal.containers.columns import number_type
from dimbal.engine import Constant, Lazy, call, compute, task, together, tree_reduce
from dimbal.errors import DataError
from dimbal.read.deduplication import Originals, find_originals
from dimbal.read.guesses import INDEX
from dimbal.read.labels import check_classes, merge_spellings, note_unlabelled
from dimbal.read.roles import Declared, Roles, assign_roles, check_columns, columns_to_sample, without_ids
from dimbal.read.source import Source
from dimbal.statistics.survey import Classes, survey_labels, survey_levels
from dimbal.table.block import AMOUNT, PART, RECORDS, TIME, WEIGHT, Block
from dimbal.table.clock import Clock
from dimbal.table.encoding import encode_block
from dimbal.table.groups import group_hashes
from dimbal.table.layout import Layout, as_numbers, check_magnitudes
from dimbal.table.levels import as_text
from dimbal.table.spelling import tidy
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
        wanted = as_text(pd.Index(self.values, dtype=object)).str.lower()
        marked = as_text(seen).str.strip().str.lower().isin(wanted)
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
    respelt: Mapping[str, str] = field(default_factory=dict)  # from a label's other spellings to its class
    originals: Sequence[Lazy[Originals]] | None = None  # for each block, if copies are dropped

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
        frames, target = self.source.frames(columns, self.block_rows), self.declared.target
        if not self.respelt or target not in columns:
            return frames
        return [call(_with_labels_respelt, frame, target, self.respelt) for frame in frames]

    def table(self, with_records: bool = False) -> Table:
        bare = self._blocks(Layout(), with_records=False, featureless=repeat(None))
        blocks = self._blocks(self.layout, with_records, featureless=bare)
        return Table(blocks, self.classes.counts, self.classes.labels, self.block_rows, self.source.n_rows)

    def _blocks(self, layout: Layout, with_records: bool, featureless: Iterable[Any]) -> list[Lazy[Block]]:
        named = self.declared
        extras = [named.time, named.group, named.amount, named.weight, self.mark and self.mark.column]
        needed: list[Any] = [*layout.numeric, *layout.levels, named.target, *filter(None, extras)]
        frames = self.frames(self.source.schema.names if with_records else needed)
        encoder = Constant(_Encoder(named, layout, self.classes.labels, self.mark, with_records))
        starts, originals = count(0, self.block_rows), self.originals or repeat(None)
        return [
            task("read", _encoded, frame, start, encoder, firsts, is_source=True, featureless=bare)
            for frame, start, firsts, bare in zip(frames, starts, originals, featureless, strict=False)
        ]


async def open_dataset(
    source: Source, declared: Declared, mark: TestMark | None = None, keys: Sequence[str] = ()
) -> Dataset:
    """Assign the roles, then count the classes and list the levels. `keys` are history's key columns."""
    mentions = [(f"data.{key}", name) for key, name in declared.mentions()]
    check_columns(mentions + ([("split.column", mark.column)] if mark else []), source.schema)
    roles = await _roles(source, declared, mark, keys)
    size = rows_per_block(source.n_rows, len(roles.numeric) + _COLUMNS_PER_CATEGORY * len(roles.categorical))
    classes: Any
    respelt: Any
    levels: Any
    (classes, respelt), levels = await together(
        [
            survey_classes(source, declared, size),
            survey_levels(source.frames(roles.categorical, size), roles.categorical),
        ]
    )
    note_unlabelled(classes, declared.target, source.n_rows)
    roles = without_ids(roles, declared, levels)
    dtype = number_type(pd.ArrowDtype(source.schema.field(name).type) for name in roles.numeric)
    layout = Layout(roles.numeric, {name: _merge_spacing(levels[name]) for name in roles.categorical}, dtype)
    dataset = Dataset(source, declared, roles, layout, classes, size, mark, respelt)
    return await without_copies(dataset, keys) if declared.duplicates == "drop" else dataset


async def survey_classes(source: Source, declared: Declared, size: int) -> tuple[Classes, dict[str, str]]:
    """The classes in blocks of `size` rows, and the class of each label that is spelt otherwise."""
    target = declared.target
    surveyed = await survey_labels([call(_labels, frame, target) for frame in source.frames([target], size)])
    classes, respelt = merge_spellings(surveyed, target, target in declared.categorical)
    check_classes(classes, target)
    return classes, respelt


def _merge_spacing(levels: pd.Index) -> pd.Index:
    """Drop each level that differs from another only by stray spaces."""
    if levels.inferred_type != "string":
        return levels
    tidied = pd.Index(list(map(tidy, levels)), dtype=object)
    return levels[(tidied == levels) | ~tidied.isin(levels)]


async def without_copies(dataset: Dataset, keys: Sequence[str] = ()) -> Dataset:
    before, compared = dataset.classes, dataset.table()
    if keys:  # A copy's history features differ from its original's, so compare what they are made from.
        layout, added = dataset.layout, {column.name for column in dataset.source.added}
        levels = {name: known for name, known in layout.levels.items() if name not in added}
        own = Layout([name for name in layout.numeric if name not in added], levels, layout.dtype)
        starts = range(0, dataset.source.n_rows, dataset.block_rows)
        hashes = [call(_key_hashes, *pair) for pair in zip(dataset.frames(keys), starts, strict=True)]
        compared = (
            replace(dataset, layout=own).table().map(_with_time_and_keys, dataset.block_rows, each=hashes)
        )
    dataset = replace(dataset, originals=await find_originals(compared))
    table = dataset.table().without_features
    counts = await compute(table.reduce("read-copies", _counts, np.concatenate, len(before.labels)))
    if dropped := int(before.counts.sum() - counts.sum()):
        events.note(f"Left out {dropped:,} of the rows, which repeat an earlier row's features and label.")
    return replace(dataset, classes=Classes(before.labels, counts))


def _key_hashes(frame: pd.DataFrame, first_row: int) -> np.ndarray:
    return np.column_stack([group_hashes(column, first_row) for _, column in frame.items()])


def _with_time_and_keys(block: Block, hashes: np.ndarray, block_rows: int) -> Block:
    more = np.column_stack([hashes[block.rows % block_rows], block.extras[TIME].view(np.int64)])
    return replace(block, codes=np.hstack([block.codes, more.view(np.int32)]))


def _counts(block: Block, n_classes: int) -> np.ndarray:
    return block.class_counts(n_classes)[None]


async def _roles(source: Source, declared: Declared, mark: TestMark | None, keys: Sequence[str]) -> Roles:
    sample, added = pd.DataFrame(), [column.name for column in source.added]
    if columns := [name for name in columns_to_sample(declared, source.schema) if name not in added]:
        runs = source.sample(columns, min(_SAMPLE_ROWS, max(1000, _SAMPLE_CELLS // len(columns))))
        sample = pd.concat(await compute(run.as_task("read-sample") for run in runs), ignore_index=True)
    others = dict.fromkeys(source.index_columns, INDEX) | ({mark.column: "split.column"} if mark else {})
    others = dict.fromkeys(keys, "history.by") | others
    return assign_roles(declared, source.schema, sample, source.dictionary_columns, others, added)


def _labels(frame: pd.DataFrame, target: str) -> pd.Series:
    """Labels are stored as JSON, which has no decimals."""
    labels = frame[target]
    return pd.Series(as_numbers(labels)) if pa.types.is_decimal(labels.dtype.pyarrow_dtype) else labels


def _with_labels_respelt(frame: pd.DataFrame, target: str, respelt: Mapping[str, str]) -> pd.DataFrame:
    local, seen = pd.factorize(frame[target])
    classes = pd.array([respelt.get(label, label) for label in seen], frame[target].dtype)
    return frame.assign(**{target: classes.take(local, allow_fill=True)})


async def refuse_synthetic_rows(source: Source) -> None:
    if "_synthetic" not in source.schema.names:
        return
    frames = source.frames(["_synthetic"], rows_per_block(source.n_rows, 1))
    flags = [call(_has_synthetic_rows, frame) for frame in frames]
    if await compute(tree_reduce("read-synthetic", any, flags)):
        raise DataError(
            "The data holds synthetic rows (see its _synthetic column), and a job would test on them. "
            "Give the job the original data: it resamples inside each fold."
        )


def _has_synthetic_rows(frame: pd.DataFrame) -> bool:
    return bool(frame["_synthetic"].any())


@dataclass(frozen=True)
class _Encoder:
    declared: Declared
    layout: Layout
    classes: Sequence[Any]
    mark: TestMark | None
    with_records: bool


def _encoded(frame: pd.DataFrame, first_row: int, encoder: _Encoder, originals: Originals | None) -> Block:
    named = encoder.declared
    extras: dict[str, Any] = {RECORDS: frame} if encoder.with_records else {}
    if encoder.mark:
        extras[PART] = encoder.mark.parts(frame)
    block = encode_block(
        frame,
        encoder.layout,
        first_row,
        target=_labels(frame, named.target),
        classes=encoder.classes,
        weights=frame.get(named.weight),
        amounts=frame.get(named.amount),
        groups=frame.get(named.group),
        times=frame.get(named.time),
        extras=extras,
    )
    if named.weight and (block.weights < 0).any():
        raise DataError(f"Weight column {named.weight!r} has negative values. Mend or filter them.")
    for role, name in ((AMOUNT, named.amount), (WEIGHT, named.weight)):
        if name:
            check_magnitudes(block.extras[role][:, None], [name])
    return originals.among(block) if originals else block
