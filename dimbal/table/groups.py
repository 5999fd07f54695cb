"""Cards or customers as the plain numbers that blocks carry."""

from __future__ import annotations

from collections.abc import Hashable
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dimbal.errors import DataError

_WHOLE_NUMBER = r"^(?:\+|(-))?0*(\d+?)(?:\.0*)?$"
_FITS_INT64 = r"^-?\d{1,18}$"


def group_hashes(column: pd.Series, first_row: int) -> np.ndarray:
    """One number for each card or customer, whatever its type: 123, 123.0 and " 000123" are one card.

    A row without one is a group of its own.
    """
    local, seen = pd.factorize(column)
    values = np.asarray(seen)
    if values.dtype.kind in "biu":
        hashes, is_blank = _of_integers(values), np.zeros(len(values), bool)
    elif values.dtype.kind == "f":
        hashes, is_blank = _of_floats(values, column.name), np.isnan(values)
    else:
        is_text = pd.api.types.infer_dtype(values) == "string"
        texts = pa.array(values if is_text else [_spelt(value, column.name) for value in seen], pa.string())
        texts = pc.utf8_trim_whitespace(texts)
        hashes, is_blank = _of_texts(texts), np.asarray(pc.equal(texts, ""))
    alone = ~(first_row + np.arange(len(column)))
    return np.where(np.append(is_blank, True)[local], alone, np.append(hashes, 0)[local])


def _of_integers(values: np.ndarray) -> np.ndarray:
    return pd.util.hash_array(values.astype(np.int64)).view(np.int64)


def _of_floats(values: np.ndarray, name: Hashable) -> np.ndarray:
    _refuse_rounded(values, name)
    is_whole = values == np.floor(values)
    hashes = _of_integers(np.where(is_whole, values, 0))
    hashes[~is_whole] = _of_texts(pa.array(values[~is_whole].astype(str), pa.string()))
    return hashes


def _of_texts(texts: pa.Array) -> np.ndarray:
    texts = pc.replace_substring_regex(texts, _WHOLE_NUMBER, r"\1\2")
    is_short = np.asarray(pc.match_substring_regex(texts, _FITS_INT64))
    hashes = np.empty(len(texts), np.int64)
    hashes[is_short] = _of_integers(texts.filter(is_short).cast(pa.int64()).to_numpy())
    others = np.asarray(texts.filter(~is_short), object)
    hashes[~is_short] = pd.util.hash_array(others, categorize=False).view(np.int64)
    # Some numbers of 19 and 20 digits fit int64 or uint64, and may come as such in another partition.
    long = np.flatnonzero(pc.match_substring_regex(texts, r"^-?\d{19,20}$"))
    numbers = np.array([int(text) for text in texts.take(long).to_pylist()], object)
    fits = (numbers >= -(2**63)) & (numbers < 2**64)
    hashes[long[fits]] = _of_integers((numbers[fits] % 2**64).astype(np.uint64))
    return hashes


def _spelt(value: Any, name: Hashable) -> str:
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
