"""When transactions happen: more by day than by night, and more at the end of the week."""

import numpy as np

FIRST_DAY = np.datetime64("2026-01-05")  # a Monday
DAYS = 90

_BY_WEEKDAY = [0.92, 0.94, 0.97, 1.0, 1.14, 1.18, 0.85]
_BY_HOUR = [3, 2, 1.5, 1, 1, 2, 4, 8, 12, 14, 16, 18, 21, 20, 17, 17, 18, 21, 21, 18, 14, 11, 8, 5]


def day_starts(rows: int) -> np.ndarray:
    """The number of each day's first row, and then `rows`."""
    return np.rint(_cumulative_share(np.resize(_BY_WEEKDAY, DAYS)) * rows).astype(np.int64)


def hours_of(shares: np.ndarray) -> np.ndarray:
    """The time of day by which these shares of a day's transactions have happened."""
    return np.interp(shares, _cumulative_share(np.array(_BY_HOUR)), np.arange(25))


def _cumulative_share(weights: np.ndarray) -> np.ndarray:
    totals = np.cumsum(np.append(0, weights))
    return totals / totals[-1]
