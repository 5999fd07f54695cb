"""Cards or customers as the plain numbers that blocks carry."""

from collections.abc import Hashable
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dimbal.errors import DataError

_ODD_MULTIPLIER = 0x5851F42D4C957F2D
_WHOLE_NUMBER = r"^[-+]?\d{1,100}(\.0*)?$"


def group_hashes(column: pd.Series, first_row: int) -> np.ndarray:
    """One number for each card or customer, whatever its type: 123, 123.0 and " 000123" are one card.

    A row without one is a group of its own.
    """
    if column.dtype.kind in "iu" and not column.hasnans:
        return _of_integers(np.asarray(column))
    codes, distinct = pd.factorize(column)
    if isinstance(distinct, pd.CategoricalIndex):
        distinct = distinct.astype(distinct.categories.dtype)
    if distinct.dtype.kind in "biu":
        hashes, is_blank = _of_integers(np.asarray(distinct)), np.zeros(len(distinct), bool)
    elif distinct.dtype.kind == "f":
        hashes, is_blank = _of_floats(np.asarray(distinct), column.name), np.isnan(np.asarray(distinct))
    else:
        is_text = distinct.inferred_type == "string"
        texts = distinct.array if is_text else [_as_text(value, column.name) for value in distinct]
        texts = pc.utf8_trim_whitespace(pa.array(texts, pa.large_string()))
        hashes, is_blank = _of_texts(texts), np.asarray(pc.equal(texts, ""))
    own_group = ~(first_row + np.arange(len(column)))
    return np.where(np.append(is_blank, True)[codes], own_group, np.append(hashes, 0)[codes])


def combined_hashes(hashes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """One number for each pair."""
    return hashes * _ODD_MULTIPLIER + others


def _of_integers(values: np.ndarray) -> np.ndarray:
    return pd.util.hash_array(values.astype(np.int64)).view(np.int64)


def _of_floats(values: np.ndarray, name: Hashable) -> np.ndarray:
    _refuse_rounded(values, name)
    is_whole = values == np.floor(values)
    hashes = _of_integers(np.where(is_whole, values, 0))
    hashes[~is_whole] = _of_texts(pa.array(values[~is_whole].astype(str), pa.string()))
    return hashes


def _of_texts(texts: Any) -> np.ndarray:
    is_short = np.asarray(pc.and_(pc.ascii_is_decimal(texts), pc.less(pc.binary_length(texts), 19)))
    hashes, others = np.empty(len(texts), np.int64), texts.filter(~is_short)
    hashes[is_short] = _of_integers(np.asarray(texts.filter(is_short).cast(pa.int64())))
    hashes[~is_short] = pd.util.hash_array(np.asarray(others, object), categorize=False).view(np.int64)
    # Whole numbers with a sign, a point or many digits may also be integers in another partition.
    places = np.flatnonzero(~is_short)[np.asarray(pc.match_substring_regex(others, _WHOLE_NUMBER))]
    numbers = np.array([int(text.partition(".")[0]) for text in texts.take(places).to_pylist()], object)
    fits = (numbers >= -(2**63)) & (numbers < 2**64)
    hashes[places[fits]] = _of_integers((numbers[fits] % 2**64).astype(np.uint64))
    hashes[places[~fits]] = pd.util.hash_array(numbers[~fits].astype(str).astype(object)).view(np.int64)
    return hashes


def _as_text(value: Any, name: Hashable) -> str:
    if isinstance(value, float | np.floating):
        _refuse_rounded(np.array([value]), name)
    if isinstance(value, Decimal):
        return str(int(value) if value == value.to_integral_value() else float(value))
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return str(int(value) if isinstance(value, bool | np.bool_) else value)


def _refuse_rounded(values: np.ndarray, name: Hashable) -> None:
    limit = 2 ** (np.finfo(values.dtype).nmant + 1)
    if (np.abs(values) >= limit).any():
        column = "The groups are" if name is None else f"Group column {name!r} holds"
        raise DataError(
            f"{column} {values.dtype} numbers of {limit:,} or more, whose last digits are lost. Keep them as "
            "text or as integers; pandas's Int64 allows missing values."
        )
