"""R and Python write a round or small number with an exponent: the code 100000 becomes `1e+05`."""

from collections.abc import Collection
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from dimbal.read.uses import Uses

# Not a spreadsheet's `4.11111E+15`, nor any number of over 15 digits: those have been rounded.
_WITH_EXPONENT = r"^-?[1-9](\.\d+)?e[-+](0\d|1[0-4])$"


def written_out(table: pa.Table, uses: Uses, as_written: Collection[str]) -> pa.Table:
    """The cells, with such numbers written in full in ids and categories."""
    for place, name in enumerate(table.column_names):
        if name in as_written or not (name in uses.codes or name in uses.levels):
            continue
        cells = table[name]
        found = pc.unique(cells.filter(pc.match_substring_regex(cells, _WITH_EXPONENT))).to_pylist()
        # A model may know a level by its spelling with an exponent.
        if found := [cell for cell in found if cell not in uses.levels.get(name, ())]:
            in_full = pa.array([f"{Decimal(cell).normalize():f}" for cell in found], cells.type)
            replaced = in_full.take(pc.index_in(cells, pa.array(found, cells.type)))
            table = table.set_column(place, name, pc.coalesce(replaced, cells))
    return table
