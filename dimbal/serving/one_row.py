"""Encodes a dict of plain values without pandas, which would take twenty times as long as scoring it."""

from typing import Any

import numpy as np

from dimbal.table.block import Block
from dimbal.table.layout import LARGEST, Layout

_NUMBERS = {float, int, bool, type(None), np.float64, np.float32, np.int64, np.int32, np.bool_}
_CATEGORIES = {str, *_NUMBERS}
_ABSENT = object()


def encode_one_row(row: Any, layout: Layout, first_row: int) -> Block | None:
    """None for all other input. That goes through a frame, which converts it or says what is wrong."""
    if not isinstance(row, dict):
        return None
    numbers, categories = (
        [row.get(name, _ABSENT) for name in names] for names in (layout.numeric, layout.levels)
    )
    if not ({*map(type, numbers)} <= _NUMBERS and {*map(type, categories)} <= _CATEGORIES):
        return None
    try:
        matrix = np.array([numbers], np.float64)
    except OverflowError:
        return None
    if (abs(matrix) > LARGEST).any():
        return None
    codes = [
        finder.code(value, name)
        for (name, finder), value in zip(layout.finders.items(), categories, strict=True)
    ]
    return Block(
        matrix.astype(layout.dtype), np.array([codes], np.int32), np.zeros(1, np.int16), np.array([first_row])
    )
