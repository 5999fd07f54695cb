"""A user's rows as a block."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from dimbal.table.block import Block
from dimbal.table.layout import Layout


def encode_labels(target: Any, classes: Sequence[Any]) -> np.ndarray:
    """Each label's position in `classes`, or -1 where it is missing."""
    local, seen = pd.factorize(target)
    positions = {label: position for position, label in enumerate(classes)}
    return np.array([*(positions.get(label, -1) for label in seen.tolist()), -1], np.int16)[local]


def encode_block(
    records: Any, target: Any, first_row: int, layout: Layout, classes: Sequence[Any], extras: dict[str, Any]
) -> Block:
    """A user's rows as a block. Rows without a label are left out, and the others keep their numbers."""
    rows = np.arange(first_row, first_row + len(records))
    labels = np.zeros(len(rows), np.int16) if target is None else encode_labels(target, classes)
    return Block(layout.numbers(records), layout.codes(records), labels, rows, extras).take(labels >= 0)
