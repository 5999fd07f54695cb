"""How numbers and times are written, in the pages and the terminal alike."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise

from dimbal.selection.comparison import is_tie

Time = str | float  # as in the `windows` of metrics.json: a timestamp, or the time column's own number

UNDEFINED = "\N{EN DASH}"
SHARES = frozenset(
    {"precision", "recall", "recall_at_fpr", "false_positive_rate", "accuracy", "balanced_accuracy"}
    | {"precision_at_k", "group_precision_at_k", "amount_caught", "mean_score", "positive_rate"}
)
_MOST_DECIMALS = 8


def score(value: float | None, decimals: int | None = None) -> str:
    return UNDEFINED if value is None else f"{value:z.{decimals or _decimals(value, 3)}f}"


def count(value: float | None) -> str:
    """Weights and daily averages make counts fractional."""
    if value is None:
        return UNDEFINED
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def amount(value: float | None) -> str:
    """Totals in some currencies have too many digits for a table's column."""
    return compact(value, digits=3) if value and abs(value) >= 1e6 else count(value)


def percent(share: float | None) -> str:
    """Only none is written as 0%, and only all as 100%."""
    if share is None:
        return UNDEFINED
    return f"{share:z.{max(_decimals(100 * share, 1), _decimals(100 * (1 - share), 1, digits=1))}%}"


def figure(value: float | None, metric: str, decimals: int | None = None) -> str:
    """A metric's value in its own unit. `decimals` counts those of the plain number, even for a share."""
    if value is None or metric not in {*SHARES, "alerts_per_day"}:
        return score(value, decimals)
    if metric in SHARES:
        return f"{value:z.{decimals - 2}%}" if decimals else percent(value)
    return f"{value:z,.{decimals - 2}f}" if decimals else count(value)


def interval(ends: Sequence[float] | None, metric: str, decimals: int | None = None) -> str:
    """One of no width, as for the difference between two models that rank alike, is left out."""
    if not ends or is_tie(*ends):
        return ""
    return " to ".join(figure(end, metric, decimals) for end in ends)


def threshold(value: float) -> str:
    return f"{value:.{3 if value < 0.99 else 6}g}"


def decimals_apart(values: Iterable[float | None]) -> int:
    """Enough decimals for two digits of the smallest value, and to tell apart all values that do not tie."""
    known = sorted(value for value in values if value is not None)
    decimals = max((_decimals(value, 3) for value in known), default=3)
    pairs = [(low, high) for low, high in pairwise(known) if not is_tie(low, high)]
    while decimals < _MOST_DECIMALS and any(round(a, decimals) == round(b, decimals) for a, b in pairs):
        decimals += 1
    return decimals


def compact(value: float, digits: int = 6) -> str:
    value = float(f"{value:.{digits}g}")
    for size, suffix in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= size:
            return f"{value / size:g}{suffix}"
    return f"{value:g}"


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {rest} s" if minutes else f"{seconds:.1f} s"


def minute(time: Time) -> str:
    return time[:16].replace("T", " ") if isinstance(time, str) else f"{time:,.15g}"


def day(time: Time) -> str:
    return time[:10] if isinstance(time, str) else minute(time)


def _decimals(value: float, fewest: int, digits: int = 2) -> int:
    """The decimals that show so many significant digits."""
    if not 10**-_MOST_DECIMALS < abs(value) < math.inf:  # Anything smaller is a rounding error.
        return fewest
    power = math.floor(math.log10(abs(float(f"{value:.{digits}g}"))))
    return min(max(fewest, digits - 1 - power), _MOST_DECIMALS)
