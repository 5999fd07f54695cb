"""Strings that were saved as plain binary, as Impala and old versions of Hive do."""

from dataclasses import dataclass

import pyarrow as pa

from dimbal.errors import DataError
from dimbal.read.conversions import Conversion
from dimbal.read.preview import Preview
from dimbal.read.uses import Uses

TEXT_OF_BINARY = {pa.binary(): pa.string(), pa.large_binary(): pa.large_string()}


@dataclass(frozen=True)
class TextIn:
    column: str

    def __call__(self, cells: pa.ChunkedArray) -> pa.ChunkedArray:
        try:
            return cells.cast(TEXT_OF_BINARY[cells.type])
        except pa.ArrowInvalid:
            raise DataError(
                f"Column {self.column!r} is read as text, but some of its cells are not UTF-8. Save them as "
                "UTF-8 or, for training, list the column in data.drop."
            ) from None


async def binary_as_text(preview: Preview, uses: Uses) -> list[Conversion]:
    """For each binary column whose sample is UTF-8, or which a model knows as a category."""
    columns = [column for column in preview.schema if column.type in TEXT_OF_BINARY]
    sample = await preview.texts([column.name for column in columns])
    return [
        Conversion(column.with_type(TEXT_OF_BINARY[column.type]), (column,), TextIn(column.name))
        for column in columns
        if column.name in uses.levels or _is_utf8(sample[column.name])
    ]


def _is_utf8(cells: pa.Array) -> bool:
    try:
        cells.cast(pa.large_string())
    except pa.ArrowInvalid:
        return False
    return True
