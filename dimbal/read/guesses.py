"""Guesses the role of a column that the job does not name, from its name and a sample of its values."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dimbal.read.csv.cells import DATES, SHAPES
from dimbal.table.layout import as_numbers

ID, TIME, INDEX = "an id", "a time", "a saved index"
FREE_TEXT, SPELT_NUMBERS = "free text or an id", "numbers saved as text"
UNLISTED = "not in data.features"
CODE = "a code"  # a feature whose numbers name categories

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_UNNAMED = re.compile(r"Unnamed: \d+|__index_level_\d+__|__null_dask_index__|")
_THINGS = (
    "account|acct|application|card|case|cc|claim|client|cust|customer|device|employee|event|invoice|loan|member"
    "|merchant|order|passenger|patient|person|policy|record|row|session|terminal|trans|transaction|tx|txn|user"
)
# Matched against a name's words, in lower case and joined by spaces.
_ID_OF_A_THING = re.compile(
    rf"(.* )?(({_THINGS}) ?(id|key)|id ?({_THINGS})|id|uid|uuid|guid)|account|card|client|customer|user"
)
_ID_NAME = re.compile(rf"{_ID_OF_A_THING.pattern}|(.* )?({_THINGS}) ?(uuid|number|num|no|nr)|id \D+")
_CODE_NAME = re.compile(r"(.* )?(mcc|zip|(mcc|zip|post|postal|category) ?code)|merchant|terminal")
_HASH_NAME = re.compile(r"(.* )?(hash|name|token)")
_COUNT_NAME = re.compile(r"\b(by|per|count|distinct|unique)\b|^(n|num) ")
_SERIAL_NAME = re.compile(r"(.* )?(number|num|no|nr|key|index|idx|ref|code|hash)|level 0")
_TIME_NAME = re.compile(r"(.* )?(time|timestamp|ts|date|datetime|dt|epoch|unix|at)( .*)?")
_PART_NAME = re.compile(r"(.* )?(year|month|day|hour|minute|second|date|time|clock)")

CLOCK_TEXT = r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))? ?(?P<half>[AaPp][Mm])?"
_DATE_TEXT = "|".join([r"\d{4}-\d\d-\d\d.*", *(SHAPES[shape] for shape in DATES if shape in SHAPES)])
_FRACTION_TEXT = r"\s*[-+]?[\d,]*[.,]\d+([eE][-+]?\d+)?\s*"
_NUMBER_TEXT = rf"{_FRACTION_TEXT}|\s*[-+]?\d+\s*"
FEW_LEVELS = 20
_FEWEST_TO_JUDGE = 50
_PACKED_DATES = 19000101, 21001231  # written as 20270131
_EPOCH_SECONDS = 6.3e8, 4.1e9  # from 1990 to 2100


def has_suspect_name(name: str) -> bool:
    """Whether the name suggests an id, a code, an index or a time. They become floats if one is missing."""
    patterns = _UNNAMED, _ID_NAME, _CODE_NAME, _SERIAL_NAME, _TIME_NAME
    return any(pattern.fullmatch(text) for pattern in patterns for text in (name, words_of(name)))


def guess(name: str, sample: pd.Series) -> str | None:
    """Why a column is not a feature, or CODE for numbers that are categories, or None for a plain feature."""
    if _UNNAMED.fullmatch(name):
        return INDEX
    words, values = words_of(name), sample.dropna()
    if pd.api.types.is_bool_dtype(values):
        return None
    if pd.api.types.is_string_dtype(values):
        if is_named_as_id(name, values.nunique(), len(values)):
            return ID
        return None if _is_named_as_code(words) and spells_numbers(values) else _guess_text(values)
    numbers = as_numbers(values)
    numbers = numbers[np.isfinite(numbers)]
    is_just_a_time = words in ("time", "timestamp", "date", "datetime") and values.nunique() > 31
    if is_just_a_time or (_TIME_NAME.fullmatch(words) and _looks_like_time(numbers)):
        return TIME
    if (numbers % 1).any():
        return None
    if pd.api.types.is_float_dtype(values) and not has_suspect_name(name) and (abs(numbers) > 1e14).any():
        return None  # Such large floats have little room for a fraction.
    distinct = values.nunique()
    if is_named_as_id(name, distinct, len(numbers)):
        return ID
    if _are_hashes(words, values):
        return ID if distinct > max(len(values) / 2, 10) else CODE
    if distinct > 2 and _is_named_as_code(words):
        return CODE
    return _guess_whole_numbers(words, numbers, distinct)


def spells_numbers(texts: pd.Series) -> bool:
    """Whether text holds measurements. Whole numbers alone may as well be codes."""
    seen = pd.Series(texts.unique()[:1000])
    if len(seen) <= FEW_LEVELS:
        return False
    return bool(seen.str.fullmatch(_NUMBER_TEXT).mean() > 0.9 and seen.str.fullmatch(_FRACTION_TEXT).any())


def epoch_day(numbers: np.ndarray) -> int | None:
    """A day's length, if the numbers count seconds, or milli-, micro- or nanoseconds, since 1970."""
    scales = (1000**power for power in range(4))
    return next((86_400 * scale for scale in scales if _all_within(numbers / scale, *_EPOCH_SECONDS)), None)


def _all_within(numbers: np.ndarray, low: float, high: float) -> bool:
    return bool(len(numbers) and low <= numbers.min() and numbers.max() <= high)


def words_of(name: str) -> str:
    """A name's words, in lower case and joined by spaces."""
    return " ".join(_WORDS.findall(name)).lower()


def unit_of(name: str) -> str | None:
    """The part of a time that the name ends in, such as "month" for `tx_month`."""
    match = _PART_NAME.fullmatch(words_of(name))
    return match[2].replace("clock", "time") if match else None


def is_named_as_id(name: str, distinct: int, count: int) -> bool:
    """`has_user_id` is a flag and `channel_id` a category, as their few values show."""
    words, has_many = words_of(name), distinct > FEW_LEVELS or 2 < distinct == count
    return has_many and bool(_ID_NAME.fullmatch(words)) and not _COUNT_NAME.search(words)


def _is_named_as_code(words: str) -> bool:
    is_code = _CODE_NAME.fullmatch(words) or _ID_OF_A_THING.fullmatch(words)
    return bool(is_code) and not _COUNT_NAME.search(words)


def _are_hashes(words: str, values: pd.Series) -> bool:
    """Measurements of 15 digits or more, such as nanoseconds, mostly end in zeros."""
    if not pd.api.types.is_integer_dtype(values) or not len(values):
        return False
    seen = np.asarray(values.unique())
    size = np.median(np.abs(seen.astype(np.float64)))
    return size > (1e6 if _HASH_NAME.fullmatch(words) else 1e14) and np.mean(seen % 100 != 0) > 0.5


def _guess_text(texts: pd.Series) -> str | None:
    seen = pd.Series(texts.unique())
    if len(seen) and seen[:1000].str.fullmatch(f"(?:{_DATE_TEXT}|{CLOCK_TEXT})").mean() > 0.9:
        return TIME
    if spells_numbers(texts):
        return SPELT_NUMBERS
    is_prose = len(seen) > 100 and pc.mean(pc.count_substring(pa.array(seen), " ")).as_py() >= 5
    return FREE_TEXT if is_prose or len(seen) > max(len(texts) / 2, 10) else None


def _guess_whole_numbers(words: str, numbers: np.ndarray, distinct: int) -> str | None:
    if len(numbers) < _FEWEST_TO_JUDGE:
        return None
    steps = np.diff(numbers)
    if words in ("index", "level 0") and (distinct == len(numbers) or (steps == 1).mean() > 0.5):
        return INDEX
    if distinct < len(numbers):
        return None
    # Measurements in this range would give at least about this many equal pairs.
    pairs = len(numbers) ** 2 / 2 / (np.ptp(numbers) + 1)
    is_long = np.median(np.abs(numbers)) > 1e14
    return ID if pairs > 15 or is_long or (steps > 0).all() or _SERIAL_NAME.fullmatch(words) else None


def _looks_like_time(numbers: np.ndarray) -> bool:
    """Whether the numbers are dates or rise with the rows, as a duration such as `time_on_site` does not."""
    if epoch_day(numbers) or _all_within(numbers, *_PACKED_DATES):
        return True
    steps = np.diff(numbers)
    ups, downs = (steps > 0).sum(), (steps < 0).sum()
    return len(numbers) >= _FEWEST_TO_JUDGE and ups > 2 and downs <= 0.02 * ups
