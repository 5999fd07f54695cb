"""Reads rows in memory as the model's job read its files: bytes as text, amounts, and `data.missing`."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

import pandas as pd
import pyarrow as pa

from dimbal.errors import DataError
from dimbal.read.binary_text import TEXT_TYPES, decoded
from dimbal.read.missing import Placeholders
from dimbal.read.source import Source
from dimbal.read.text_amounts import AmountsIn
from dimbal.read.uses import Money


class ModelValues:
    def __init__(self, index: Mapping[str, Any], categories: Collection[Any]) -> None:
        self.money = {name: Money(**stored) for name, stored in index.get("money", {}).items()}
        self.missing = {name: Placeholders(values) for name, values in index.get("missing", {}).items()}
        self._gaps, self._categories = index.get("csv", {}).get("missing", ()), categories

    @staticmethod
    def to_json(source: Source) -> dict[str, Any]:
        """The keys of a model's index, without those that would be empty."""
        money = {name: money._asdict() for name, money in source.money.items()}
        return {key: value for key, value in {"money": money, "missing": source.missing}.items() if value}

    def in_row(self, row: Any) -> Any:
        """A dict without its placeholders. Other input is returned as it is."""
        if not (self.missing and isinstance(row, dict)):
            return row
        return row | {name: None for name, values in self.missing.items() if row.get(name) in values}

    def in_frame(self, frame: pd.DataFrame, names: Collection[Any]) -> pd.DataFrame:
        """With those of the named columns converted that need it."""
        names, changed = {*names}, {}
        for name, dtype in frame.dtypes.items():
            is_text = dtype.kind in "OSU"
            if name in names and (name in self.missing or is_text) and isinstance(frame[name], pd.Series):
                needs = name in self.missing or name in self.money or _holds_bytes(frame[name])
                if needs and (cells := self._converted(name, frame[name])) is not None:
                    changed[name] = pd.arrays.ArrowExtensionArray(cells)
        return frame.assign(**changed) if changed else frame

    def _converted(self, name: str, column: pd.Series) -> pa.ChunkedArray | None:
        cells = given = _as_arrow(column)
        if cells.type in TEXT_TYPES:
            with suppress(*(() if name in self._categories else (DataError,))):  # A key may be true bytes.
                cells = decoded(name, cells)
        blanked = self.missing.get(name, Placeholders(()))
        if name in self.money and cells.type in TEXT_TYPES.values():
            cells = AmountsIn(name, self.money[name], (*self._gaps, *blanked.texts))(cells)
        cells = blanked(cells)
        return None if cells is given else cells


def _holds_bytes(column: pd.Series) -> bool:
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.cat.categories
    return pd.api.types.infer_dtype(column) == "bytes"


def _as_arrow(column: pd.Series) -> pa.ChunkedArray:
    try:
        cells = pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # Numbers are mixed with text.
        cells = pa.array(column.astype("string"))
    return cells.cast(cells.type.value_type) if pa.types.is_dictionary(cells.type) else cells
