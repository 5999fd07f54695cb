"""Hive keys: the columns that are stored in folder names, such as `day=2027-01-31`."""

import re
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from datetime import date, datetime
from typing import Any
from urllib.parse import unquote

from dimbal.table.spelling import GAP, MISSING_TEXTS

_MISSING = ("__HIVE_DEFAULT_PARTITION__", "")
# `month=01` is a number, but `branch=00123` is an id that must keep its zeros.
_WHOLE = r"-?(\d\d?|[1-9]\d{,17})"
_SPELLINGS: list[tuple[type, str, Callable[[str], Any]]] = [
    (int, _WHOLE, int),
    (float, rf"{_WHOLE}(\.\d+)?", float),
    (bool, "(?i)true|false", lambda text: text.lower() == "true"),
    (date, r"\d{4}-\d\d-\d\d", date.fromisoformat),
    (datetime, r"\d{4}-\d\d-\d\d[ T][\d:.]+", datetime.fromisoformat),
]


def keys_in(folders: Iterable[str]) -> dict[str, str]:
    pairs = (folder.partition("=") for folder in folders)
    return {unquote(name): unquote(text) for name, equals, text in pairs if name and equals}


def typed_values(texts: Collection[str]) -> tuple[type, dict[str, Any]]:
    """The type that fits all of one key's spellings, and the value of each that is not missing.

    `NULL` and `NA` are missing among numbers, dates and truth values, but text among text.
    """
    present = [text for text in texts if text not in _MISSING]
    filled = [text for text in present if text not in MISSING_TEXTS and not re.fullmatch(GAP, text)]
    for kind, pattern, parse in _SPELLINGS:
        if filled and all(re.fullmatch(pattern, text) for text in filled):
            with suppress(ValueError):
                return kind, {text: parse(text) for text in filled}
    return str, {text: text for text in present}
