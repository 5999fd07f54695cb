"""A graph's inputs, and their preparation. It follows `Preparation.apply`, rounding included."""

from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from typing import Any

import numpy as np

from dimbal.errors import DataError
from dimbal.export.graph import Graph, Tensor, side_by_side
from dimbal.prepare.levels import slots
from dimbal.serving.saved_model import SavedModel
from dimbal.table.design import Design
from dimbal.table.levels import MISSING, UNKNOWN, LevelFinder, as_text
from dimbal.table.spelling import MISSING_TEXTS, number_of, tidy

_NULLS = ("", "None", "nan", "<NA>")  # what a missing value becomes when a column is turned into text
_TRUTHS = ("true", "True", "TRUE", "false", "False", "FALSE", "0", "1")


@dataclass(frozen=True)
class Prepared:
    """A prepared block, in a graph."""

    numbers: list[Tensor]  # float64; together they have `design.n_numeric` columns
    codes: list[Tensor]  # int64, of shape (N, 1), for each categorical column
    design: Design

    @cached_property
    def matrix(self) -> Tensor:
        """As `Design.matrix`, in float64."""
        design = self.design
        ones = [
            (i, code) for i, count in enumerate(design.levels) for code in range(design.drop_first, count)
        ]
        if not ones:
            return side_by_side(self.numbers)
        columns, codes = np.array(ones).T
        one_hot = side_by_side(self.codes).take(columns).op("Equal", codes)
        return side_by_side([*self.numbers, one_hot.astype(np.float64)])


def prepared(graph: Graph, model: SavedModel, names: Mapping[Any, str]) -> Prepared:
    """`names` has the input's name for each column."""
    layout, preparation, missing = model.layout, model.scorer.preparation, model.values.missing
    numbers, codes, scaling = [], [], preparation.scaling
    if layout.numeric:
        raw = side_by_side([graph.input(names[name], np.float64) for name in layout.numeric])
        raw, is_missing = _rounded(raw, layout.dtype), raw.op("IsNaN")
        listed = (missing[name].numbers if name in missing else () for name in map(str, layout.numeric))
        for one_each in zip_longest(*listed, fillvalue=np.nan):
            is_missing = is_missing.op("Or", raw.op("Equal", np.array(one_each, layout.dtype).astype(float)))
        filled = is_missing.op("Where", scaling.fill, raw)
        numbers.append(_rounded((filled - scaling.centre) * preparation.space.scale, layout.dtype))
    for column, (name, levels) in enumerate(layout.levels.items()):
        text, known = graph.input(names[name], object), _codes_by_text(levels, name)
        known |= dict.fromkeys(missing[str(name)].texts if name in missing else (), MISSING)
        every = np.append(np.arange(len(levels) + 1), UNKNOWN)  # A position of -1 is the last, as in NumPy.
        slot_of_code = slots(every[:, None], preparation.levels[column : column + 1])[:, 0]
        if encoded := preparation.encoded.get(column):
            code = _looked_up(text, known, every)
            codes.append(graph.op("Gather", slot_of_code, code))
            values = graph.op("Gather", encoded.values_of(every).astype(np.float64), code)
            numbers.append(values.op("Flatten"))
        else:
            codes.append(_looked_up(text, known, slot_of_code))
    return Prepared(numbers, codes, preparation.design)


def _looked_up(text: Tensor, codes: Mapping[str, int], by_code: np.ndarray) -> Tensor:
    return text.op(
        "LabelEncoder",
        keys_strings=list(codes),
        values_int64s=by_code[list(codes.values())].tolist(),
        default_int64=int(by_code[UNKNOWN]),
    )


def _rounded(values: Tensor, dtype: Any) -> Tensor:
    return values if dtype == np.float64 else values.astype(dtype).astype(np.float64)


def _codes_by_text(levels: Any, column: Hashable) -> dict[str, int]:
    """A graph cannot parse text, so it lists the levels' names and their usual other spellings."""
    finder, names = LevelFinder(levels), as_text(levels).tolist()
    numbers = [number for name in names if (number := number_of(name)) is not None]
    whole = [f"{number:.0f}{end}" for number in numbers if number == int(number) for end in ("", ".0")]
    tidied = *MISSING_TEXTS, *_TRUTHS, *whole, *map(tidy, names)
    values: dict[str, Any] = {
        text: text for one in tidied for text in (one, f" {one}", f"{one} ", f" {one} ")
    }
    values |= dict.fromkeys(_NULLS) | {name: name for name in names}
    codes = {}
    for text, value in values.items():
        with suppress(DataError):  # A spelling that could mean two levels stays unknown.
            codes[text] = finder.code(value, column)
    return codes
