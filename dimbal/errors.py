"""The failures that a user can mend. Each message names the cause and the remedy."""

from collections.abc import Iterable
from difflib import get_close_matches


class DimbalError(Exception):
    """A failure that the command line shows as one message, without a traceback."""

    exit_code = 1


class JobError(DimbalError, ValueError):
    """A bad command, job file or parameter."""

    exit_code = 2


class DataError(DimbalError, ValueError):
    """Data that cannot be read, or cannot serve what was asked of it."""

    exit_code = 3


class UnavailableError(DimbalError):
    """The cluster or the storage cannot be reached, or has run out of room."""

    exit_code = 4


class LostScheduler(UnavailableError):
    def __str__(self) -> str:
        return "Lost the Dask scheduler. When it is back, run the same command to resume."


class GateError(DimbalError):
    """The run finished, but its model is not good enough to promote."""

    exit_code = 5


def did_you_mean(name: object, known: Iterable[object]) -> str:
    """A sentence that points from a mistyped name to the nearest known one, or lists them."""
    by_lower_case = {str(option).lower(): str(option) for option in known}
    if close := get_close_matches(str(name).lower(), by_lower_case, n=1):
        return f"Did you mean {by_lower_case[close[0]]!r}?"
    options = list(by_lower_case.values())
    return f"Choose from: {', '.join(options[:20])}{', ...' if len(options) > 20 else '.'}"
