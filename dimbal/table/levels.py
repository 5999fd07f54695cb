"""How a category's values are matched with its levels."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dimbal.errors import DataError
from dimbal.table.spelling import MISSING_TEXTS, number_of, tidy

MISSING = 0  # the code of a missing category; level `i` has the code `i + 1`
UNKNOWN = -1  # the code of a level that the layout does not list
NEVER_MISSING = "never missing"  # the name of an index of levels, if every training row had a value

_LOST_ON_READING = (*MISSING_TEXTS, "None")  # dimbal or pandas reads these as missing
_ROWS_OF_AN_EMPTY_COLUMN = 100  # This many rows without a value stay missing, so that checks notice.
_PLAIN_VALUE = re.compile(r"(?i)true|false|yes|no|-?(0|[1-9]\d*)(\.0|\.\d*[1-9])?")


class LevelFinder:
    """Finds values' codes. A value matches the level of the same name, or else another spelling of itself."""

    def __init__(self, levels: pd.Index) -> None:
        self._levels, self._typed = levels, levels.infer_objects()

    def codes(self, column: pd.Series) -> np.ndarray:
        positions, distinct = pd.factorize(column)
        is_empty = not len(distinct) and len(column) >= _ROWS_OF_AN_EMPTY_COLUMN
        missing = self.code(None, column.name) if not is_empty and (positions < 0).any() else MISSING
        return np.append(self._codes_of(distinct, column.name), missing)[positions]

    def code(self, value: Any, column: Hashable) -> int:
        """The code of one text, number or None. It is a hundred times as fast as `codes` of one row."""
        if value is None or value != value:
            return self._unambiguous(self._lost_on_reading or [MISSING], None, column)
        value = value.item() if isinstance(value, np.generic) else value
        code = self._by_name.get(_name_of(value))
        if code and (isinstance(value, str) or code not in self._ambiguous_codes):
            return code
        return self._code_of_other_spelling(value, column)

    def _codes_of(self, values: pd.Index, column: Hashable) -> np.ndarray:
        # Numbers of the same kind are matched without turning them into text.
        is_alike = values.dtype.kind == self._typed.dtype.kind and values.dtype.kind in "if"
        if is_alike and self._typed.is_unique:  # Beside a float, long whole numbers may round to one.
            matches = self._typed.get_indexer(values.astype(self._typed.dtype))
            return np.where(matches < 0, UNKNOWN, matches + 1)
        codes = self._names.get_indexer(as_text(values)) + 1
        is_unsure = (codes == 0) & self._may_be_other_spellings(values)
        codes = np.where(codes, codes, UNKNOWN)
        if values.inferred_type != "string" and self._ambiguous_codes:
            is_text = np.array([isinstance(value, str) for value in values], bool)
            is_unsure |= np.isin(codes, self._ambiguous_codes) & ~is_text
        codes[is_unsure] = [self._code_of_other_spelling(one, column) for one in values[is_unsure].tolist()]
        return codes

    def _code_of_other_spelling(self, value: Any, column: Hashable) -> int:
        return self._unambiguous(same, value, column) if (same := self._other_spellings(value)) else UNKNOWN

    def _may_be_other_spellings(self, values: pd.Index) -> np.ndarray:
        """Rules out most unknown values at once, since a column of shops or postcodes has many."""
        if values.dtype.kind in "iu":
            return self._whole_numbers.get_indexer(values.astype(object)) >= 0
        if values.inferred_type != "string" or self._are_plain:
            return np.ones(len(values), bool)
        return _may_be_untidy(values) | (self._tidied_names.get_indexer(as_text(values)) >= 0)

    def _other_spellings(self, value: Any) -> Sequence[int] | None:
        if not isinstance(value, str):  # Arrow tells NaN from null, and pandas then counts NaN as a value.
            return [MISSING] if pd.isna(value) else self._by_number.get(number_of(value))
        matches = self._by_text.get(tidy(value))
        # Among codes such as "007", text keeps its spelling: "7" is another code.
        return matches or (self._by_number.get(number_of(value)) if self._are_plain else None)

    def _unambiguous(self, codes: Sequence[int], value: Any, column: Hashable) -> int:
        if len(codes) > 1:
            first, second = (self._names[code - 1] for code in codes[:2])
            raise DataError(
                f"In column {column!r}, {'a missing value' if value is None else repr(value)} could be the "
                f"category {first!r} or {second!r}. Give the column as text, spelt as in training; "
                "pandas.read_csv keeps it so with dtype=str and keep_default_na=False."
            )
        return codes[0]

    @cached_property
    def _names(self) -> pd.Index:
        return as_text(self._levels)

    @cached_property
    def _by_name(self) -> dict[str, int]:
        return {name: code for code, name in enumerate(self._names, 1)}

    @cached_property
    def _whole_numbers(self) -> pd.Index:
        return pd.Index({int(number) for number in self._by_number if abs(number) < 2**64}, dtype=object)

    @cached_property
    def _tidied_names(self) -> pd.Index:
        """The tidy texts that match a code without being a level's name."""
        return pd.Index({*MISSING_TEXTS, *map(tidy, self._names[_may_be_untidy(self._names)])}, dtype=object)

    @cached_property
    def _by_text(self) -> dict[Any, list[int]]:
        return {text: [MISSING] for text in MISSING_TEXTS} | self._codes_by(tidy)

    @cached_property
    def _by_number(self) -> dict[Any, list[int]]:
        return self._codes_by(number_of)

    @cached_property
    def _ambiguous_codes(self) -> list[int]:
        """Text levels that spell the same number as another. The number 7 may have been "7" or "007"."""
        if self._typed.dtype.kind != "O":
            return []
        shared = (code for codes in self._by_number.values() if len(codes) > 1 for code in codes)
        return [code for code in shared if isinstance(self._levels[code - 1], str)]

    @cached_property
    def _are_plain(self) -> bool:
        return all(_PLAIN_VALUE.fullmatch(name.strip()) for name in self._names)

    @cached_property
    def _lost_on_reading(self) -> list[int]:
        """Where training had a level such as "NA" and no missing value, a missing value is that level."""
        if self._levels.name != NEVER_MISSING:
            return []
        return (np.flatnonzero(self._levels.isin(_LOST_ON_READING)) + 1).tolist()

    def _codes_by(self, key_of: Callable[[str], Any]) -> dict[Any, list[int]]:
        codes = defaultdict(list)
        for code, name in enumerate(self._names, 1):
            codes[key_of(name)].append(code)
        return {key: group for key, group in codes.items() if key is not None}


def _may_be_untidy(texts: pd.Index) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(pa.array(texts), "[^ -~]|^ | $|  "))


def levels_of(values: Sequence[Any]) -> pd.Index:
    """Levels in the order given. None stands for the missing value, if training had one."""
    present = [value for value in values if value is not None]
    name = NEVER_MISSING if len(present) == len(values) else None
    return pd.Index(present, dtype=object, name=name, tupleize_cols=False)


def as_text(levels: pd.Index) -> pd.Index:
    """Levels are matched by name, so that 3, 3.0 and "3" are one level however a file stored them."""
    if levels.inferred_type == "string" and not levels.hasnans:
        return levels.astype(object)
    return pd.Index([*map(_name_of, levels.tolist())], dtype=object)


def _name_of(value: Any) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
