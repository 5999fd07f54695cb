"""Finds rows that are repeated more often than chance explains, in a sample that keeps copies together."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from dimbal.engine import compute, task
from dimbal.kernels.draws import uniform
from dimbal.kernels.hashing import row_hashes
from dimbal.read.dataset import Dataset
from dimbal.read.declared import Declared
from dimbal.table.block import Block
from dimbal.table.layout import Layout
from dimbal.table.table import Table

FEWEST_ORIGINALS = 5

_HASH = "hash"
_SAMPLE_ROWS, _SAMPLE_CELLS = 40_000, 2**22
_FEWEST_PER_CLASS = 200
_MOST_PER_ORIGINAL = 16  # so that one very common row, such as all zeros, counts for little
_COPIED_SHARE = 0.1  # of a class; real data often has a few copies
_CHANCE = 0.01  # Repeats that are less likely than this count as copies.
_MIXED_SHARE = 0.25
_FEW_VALUES = 20
_PRECHECK_ABOVE_CELLS = 2**24
_PRECHECK_COLUMNS = 3


@dataclass(frozen=True)
class Copies:
    """A sample of the rows of the classes that have many copies."""

    rows: np.ndarray
    labels: np.ndarray
    originals: np.ndarray  # a number that copies share, or -1 for a row that chance explains


async def find_copies(dataset: Dataset, table: Table) -> Copies | None:
    """The copies in `table`, a view of the dataset, or None unless they are a tenth of some class."""
    layout = dataset.layout
    if not layout.numeric:
        return None
    if table.n_rows * layout.width > _PRECHECK_ABOVE_CELLS and layout.width > 2 * _PRECHECK_COLUMNS:
        # Copies are equal in every column, so a pass over a few columns usually shows that there are none.
        varied = await compute(task("read-copies", _most_varied_columns, table.blocks[0]))
        narrow = Layout([layout.numeric[i] for i in varied], {}, layout.dtype)
        few = replace(dataset, layout=narrow, declared=Declared(target=dataset.declared.target), mark=None)
        if not await _sample_copies(few.table(), narrow.width, precheck=True):
            return None
    return await _sample_copies(table, layout.width, precheck=False)


def _most_varied_columns(block: Block) -> list[int]:
    head = block.take(slice(0, None, max(1, len(block) // 2048))).to_numpy()
    return np.argsort([-len(np.unique(column)) for column in head.T])[:_PRECHECK_COLUMNS].tolist()


async def _sample_copies(table: Table, width: int, precheck: bool) -> Copies | None:
    per_class = max(_FEWEST_PER_CLASS, min(_SAMPLE_ROWS, _SAMPLE_CELLS // width) // len(table.classes))
    shares = np.minimum(1, per_class / np.maximum(table.class_counts, 1))
    sample = table.reduce("read-copies", _sampled, _merged, shares)
    return await compute(task("read-copies", _copies, sample, shares, table.class_counts, precheck))


def _sampled(block: Block, shares: np.ndarray) -> Block:
    """Rows are drawn by the hash of their features, so a row comes with all its copies."""
    hashes = (row_hashes(0, *block.row_view(), block.codes) >> np.uint64(11)) * 2.0**-53
    drawn = block.only_extras().with_extras(**{_HASH: hashes}).take(hashes < shares[block.labels])
    return _merged([drawn])


def _merged(parts: list[Block]) -> Block:
    """The parts as one block, with only a few copies of each row."""
    sample = Block.concat(parts)
    originals, sizes = _originals(sample)
    if sizes.max(initial=0) <= _MOST_PER_ORIGINAL:
        return sample
    order = np.lexsort((uniform(0, sample.rows), originals))
    ranks = np.arange(len(order)) - (np.cumsum(sizes) - sizes)[originals[order]]
    return sample.take(np.sort(order[ranks < _MOST_PER_ORIGINAL]))


def _originals(sample: Block) -> tuple[np.ndarray, np.ndarray]:
    """A number that rows with the same features and label share, and how many rows have each."""
    features = pd.factorize(sample.extras[_HASH])[0]
    originals = pd.factorize(features << 16 | sample.labels)[0]
    return originals, np.bincount(originals)


def _copies(sample: Block, shares: np.ndarray, counts: np.ndarray, precheck: bool) -> Copies | None:
    originals, sizes = _originals(sample)
    labels, is_copied = sample.labels, sizes[originals] > 1
    copied = _copied_classes(labels, originals, is_copied)
    if copied and not precheck:
        if _repeats_ignore_labels(sample.take(sample.extras[_HASH] < shares.min()), int(counts.argmax())):
            return None
        distinct = sample.take(np.unique(originals, return_index=True)[1])
        expected = np.minimum(_chances(distinct) * counts[distinct.labels], 1)
        is_copied &= (expected ** (sizes - 1) < _CHANCE)[originals]
        copied = _copied_classes(labels, originals, is_copied)
    use = np.isin(labels, copied)
    return Copies(sample.rows[use], labels[use], np.where(is_copied, originals, -1)[use]) if copied else None


def _copied_classes(labels: np.ndarray, originals: np.ndarray, is_copied: np.ndarray) -> list[int]:
    return [
        label
        for label in np.unique(labels[is_copied]).tolist()
        if is_copied[labels == label].mean() >= _COPIED_SHARE
        and len(np.unique(originals[is_copied & (labels == label)])) >= FEWEST_ORIGINALS
    ]


def _repeats_ignore_labels(sample: Block, commonest: int) -> bool:
    """Whether a rarer class's features often recur in other classes, as chance would have it."""
    labels = pd.Series(sample.labels).groupby(sample.extras[_HASH]).agg(["size", "min", "max"])
    repeated = labels[(labels["size"] > 1) & ((labels["min"] != commonest) | (labels["max"] != commonest))]
    return bool((repeated["min"] != repeated["max"]).sum() > _MIXED_SHARE * len(repeated))


def _chances(distinct: Block) -> np.ndarray:
    """For each distinct row, the chance that another row of its class has the same values.

    The estimate errs high. Columns with few values often depend on each other, so only the rarest of their
    values counts. A category with many, such as a shop, often decides other columns, and does not count.
    """
    chances, coarse = np.ones(len(distinct)), np.ones(len(distinct))
    labels, n_numeric, is_measured = distinct.labels.astype(np.int64), distinct.to_numpy().shape[1], False
    for index, column in enumerate((*distinct.to_numpy().T, *distinct.codes.T)):
        values, seen = pd.factorize(column, use_na_sentinel=False)
        in_class = pd.factorize(values << 16 | labels)[0]
        share = np.maximum(
            np.bincount(values)[values] / len(values),
            (np.bincount(in_class)[in_class] - 1) / np.bincount(labels)[labels],
        )
        if len(seen) <= _FEW_VALUES:
            coarse = np.minimum(coarse, share)
        elif index < n_numeric:
            chances, is_measured = chances * share, True
    return chances * coarse if is_measured else chances
