"""Finds the text columns of Parquet files that hold amounts, by the rules for CSV cells."""

from collections.abc import Collection
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from dimbal.errors import DataError
from dimbal.read.amounts import as_amounts, split_amounts
from dimbal.read.conversions import TEXT_TYPES, Conversion
from dimbal.read.csv.cells import NUMBERS, count_cells
from dimbal.read.csv.inference import money_of
from dimbal.read.missing import Placeholders
from dimbal.read.preview import Preview
from dimbal.read.uses import Money, Uses


@dataclass(frozen=True)
class AmountsIn:
    column: str
    money: Money
    gaps: Collection[str]

    def __call__(self, cells: pa.ChunkedArray) -> pa.ChunkedArray:
        try:
            return as_amounts(cells, self.money, self.gaps)
        except ValueError as error:
            raise DataError(
                f"Column {self.column!r} is read as amounts, but {error}. Mend the cell or convert it to "
                f"{self.money.currency}, set data.csv.decimal or, if it means a missing value, add it to "
                "data.missing."
            ) from None


async def text_as_amounts(preview: Preview, uses: Uses) -> list[Conversion]:
    """For each column whose sample has a currency and is mostly numbers, or which a model knows so."""
    if preview.is_csv:  # Its types follow from all its cells.
        return []
    texts = [column for column in preview.schema if column.type in TEXT_TYPES]
    columns = [one for one in texts if uses.may_hold_amounts(one.name) and one.name not in preview.csv.text]
    sample, conversions = await preview.texts([column.name for column in columns]), []
    for column in columns:
        name, cells = column.name, pc.utf8_trim_whitespace(sample[column.name])
        if name in uses.money or split_amounts(pc.unique(cells))[1]:
            gaps = (*preview.csv.missing, *Placeholders(uses.missing.of(name)).texts)
            counts = count_cells(cells, "", 0, preview.csv.model_copy(update={"missing": gaps}))
            if name in uses.money or 2 * counts.count(NUMBERS) > counts.counts.total() - counts.counts["gap"]:
                amounts = AmountsIn(name, money_of(name, counts, set(), preview.csv, uses), gaps)
                conversions.append(Conversion(column.with_type(pa.float64()), (column,), amounts))
    return conversions
