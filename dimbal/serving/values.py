"""Reads rows in memory as the model's job read its files: bytes as text, amounts, and `data.missing`."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

import pandas as pd
import pyarrow as pa

from dimbal.errors import DataError
from dimbal.read.binary_text import TEXT_OF_BINARY, TextIn
from dimbal.read.conversions import TEXT_TYPES, as_cells
from dimbal.read.missing import Placeholders
from dimbal.read.source import Source
from dimbal.read.text_amounts import AmountsIn
from dimbal.read.uses import Money


class ModelValues:
    def __init__(self, index: Mapping[str, Any], categories: Collection[Any]) -> None:
        self.money = {name: Money(**stored) for name, stored in index.get("money", {}).items()}
        self.missing = {name: Placeholders(values) for name, values in index.get("missing", {}).items()}
        self._gaps = index.get("csv", {}).get("missing", ())
        self._texts = {*categories, *index.get("binary", ())}

    @staticmethod
    def to_json(source: Source, used: Collection[Any]) -> dict[str, Any]:
        """Keys for a model's index. There are none if the columns were `used` as they were stored."""
        stored = {
            "money": {name: money._asdict() for name, money in source.money.items() if name in used},
            "missing": {name: one.values for name, one in source.conversions.of_kind(Placeholders).items()},
            "binary": [name for name in source.conversions.of_kind(TextIn) if name in used],
        }
        return {key: value for key, value in stored.items() if value}

    def in_row(self, row: Any) -> Any:
        """A dict without its placeholders. Other input is returned as it is."""
        if not (self.missing and isinstance(row, dict)):
            return row
        return row | {name: None for name, values in self.missing.items() if row.get(name) in values}

    def in_frame(self, frame: pd.DataFrame, names: Collection[Any]) -> pd.DataFrame:
        """With those of the named columns converted that need it."""
        once, changed = {*names} - {*frame.columns[frame.columns.duplicated()]}, {}
        for name, dtype in frame.dtypes.items():
            is_spelt = (
                dtype.kind in "OSU" and name in once and (name in self.money or _holds_bytes(frame[name]))
            )
            is_listed = name in once and name in self.missing
            if (is_spelt or is_listed) and (cells := self._converted(name, frame[name])) is not None:
                changed[name] = pd.arrays.ArrowExtensionArray(cells)
        return frame.assign(**changed) if changed else frame

    def _converted(self, name: str, column: pd.Series) -> pa.ChunkedArray | None:
        cells = given = as_cells(column)
        if cells.type in TEXT_OF_BINARY:
            with suppress(*(() if name in self._texts else (DataError,))):  # A key may be true bytes.
                cells = TextIn(name)(cells)
        blanked = self.missing.get(name, Placeholders(()))
        if name in self.money and cells.type in TEXT_TYPES:
            cells = AmountsIn(name, self.money[name], (*self._gaps, *blanked.texts))(cells)
        cells = blanked(cells)
        return None if cells is given else cells


def _holds_bytes(column: pd.Series) -> bool:
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.cat.categories
    return pd.api.types.infer_dtype(column) == "bytes"
