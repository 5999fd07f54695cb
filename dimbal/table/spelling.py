"""Normal forms of values, so that different spellings of one value can be matched."""

import re
import unicodedata
from decimal import Decimal
from typing import Any

MISSING_TEXTS = ("", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "?", "#N/A", "<NA>", "\\N")
GAP = r"(?i:nan?|nat|n/a|n\.a\.|null|none|#n/a)|--?|\."  # missing among numbers, but text among text
INITIALS = {"y": "yes", "n": "no", "t": "true", "f": "false"}

_TRUTH = {"true": Decimal(1), "yes": Decimal(1), "false": Decimal(0), "no": Decimal(0)}
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,3})?")
_ZERO_WIDTH = re.compile("[\N{ZERO WIDTH SPACE}\N{ZERO WIDTH NO-BREAK SPACE}]")


def tidy(text: str) -> str:
    """Text without the differences that cannot be seen: spacing, and how accents are stored."""
    if not text.isascii():
        text = _ZERO_WIDTH.sub("", unicodedata.normalize("NFC", text))
    return " ".join(text.split())


def number_of(value: Any) -> Decimal | None:
    """The exact number that a value is or spells. True and yes are 1; false and no are 0."""
    text = tidy(str(value)).lower()
    return Decimal(text) if _NUMBER.fullmatch(text) else _TRUTH.get(text)


def label_key(label: Any) -> Decimal | str:
    """Equal for labels that differ only in spacing, case, a final full stop or how a number is written."""
    text = tidy(unicodedata.normalize("NFKC", str(label))).casefold()
    text = text.removesuffix(".").rstrip() or text
    number = number_of(text)
    return text if number is None else number
