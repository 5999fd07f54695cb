"""A user's rows as a block."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from dimbal.errors import DataError
from dimbal.table.block import AMOUNT, GROUP, WEIGHT, Block
from dimbal.table.clock import Clock
from dimbal.table.groups import group_hashes
from dimbal.table.layout import Layout, as_numbers


def encode_labels(target: Any, classes: Sequence[Any]) -> np.ndarray:
    """Each label's position in `classes`, or -1 where it is missing."""
    local, seen = pd.factorize(target)
    positions = {label: position for position, label in enumerate(classes)}
    return np.array([*(positions.get(label, -1) for label in seen.tolist()), -1], np.int16)[local]


def encode_block(
    records: Any,
    layout: Layout,
    first_row: int = 0,
    *,
    target: Any = None,
    classes: Sequence[Any] = (),
    weights: pd.Series | None = None,
    amounts: pd.Series | None = None,
    groups: pd.Series | None = None,
    times: pd.Series | None = None,
    extras: Mapping[str, Any] | None = None,
) -> Block:
    """A user's rows as a block, numbered from `first_row`. `extras` are carried along as they are.

    Rows without a label are left out, and the others keep their numbers.
    """
    extras = dict(extras or {})
    if times is not None:
        extras |= clock_of(times).extras(times)
    if groups is not None:
        extras[GROUP] = group_hashes(groups, first_row)
    if amounts is not None:
        extras[AMOUNT] = np.nan_to_num(as_numbers(amounts), posinf=0, neginf=0)
    if weights is not None:
        extras[WEIGHT] = as_numbers(weights)
    rows = np.arange(first_row, first_row + len(records))
    labels = np.zeros(len(rows), np.int16) if target is None else encode_labels(target, classes)
    block = Block(layout.numbers(records), layout.codes(records), labels, rows, extras).take(labels >= 0)
    if weights is not None and not np.isfinite(block.weights).all():
        raise DataError(
            f"Weight column {weights.name!r} has missing or infinite values. Give every row a number."
        )
    return block


def clock_of(times: Any) -> Clock:
    """How a column of times counts, from its type."""
    return Clock.of(pa.array(pd.Series(times).iloc[:0]).type)
