"""Strings that were saved as plain binary, as Impala and old versions of Hive do."""

from functools import partial

import pyarrow as pa

from dimbal.errors import DataError
from dimbal.read.conversions import Conversion
from dimbal.read.preview import Preview
from dimbal.read.uses import Uses

TEXT_TYPES = {pa.binary(): pa.string(), pa.large_binary(): pa.large_string()}


async def binary_as_text(preview: Preview, uses: Uses) -> list[Conversion]:
    """For each binary column whose sample is UTF-8, or which a model knows as a feature."""
    columns = [column for column in preview.schema if column.type in TEXT_TYPES]
    sample = await preview.sample([column.name for column in columns])
    return [
        Conversion(column.with_type(TEXT_TYPES[column.type]), (column,), partial(decoded, column.name))
        for column in columns
        if column.name in uses.levels or column.name in uses.numbers or _is_text(sample[column.name])
    ]


def _is_text(cells: pa.ChunkedArray) -> bool:
    try:
        return len(cells.cast(pa.large_string()).drop_null()) > 0
    except pa.ArrowInvalid:
        return False


def decoded(name: str, cells: pa.ChunkedArray) -> pa.ChunkedArray:
    try:
        return cells.cast(TEXT_TYPES[cells.type])
    except pa.ArrowInvalid:
        raise DataError(
            f"Column {name!r} is read as text, but some of its cells are not UTF-8. Save them as UTF-8 or, "
            "for training, list the column in data.drop."
        ) from None
