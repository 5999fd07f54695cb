"""The failures that a user can fix. Each message names the cause and the remedy."""

from collections.abc import Iterable
from difflib import get_close_matches

_MOST_CHOICES = 100


class DimbalError(Exception):
    """The base of dimbal's errors. The command line shows each as one message, without a traceback.

    Attributes
    ----------
    exit_code : int
        The status with which the command line exits.

    Examples
    --------
    >>> import dimbal
    >>> try:
    ...     dimbal.SMOTE(k_neighbors=0).fit_resample([[0], [1]], [0, 1])
    ... except dimbal.DimbalError as error:
    ...     print(type(error).__name__, error.exit_code)
    JobError 2
    """

    exit_code = 1


class JobError(DimbalError, ValueError):
    """A bad command, job file or parameter. It is a `ValueError`, and its exit code is 2.

    Examples
    --------
    >>> import dimbal
    >>> dimbal.SMOTE(sampling_strategy="minorty").fit_resample([[0], [1]], [0, 1])
    Traceback (most recent call last):
    dimbal.errors.JobError: Cannot use sampling_strategy='minorty'. Did you mean 'minority'?
    """

    exit_code = 2


class DataError(DimbalError, ValueError):
    """Data that cannot be read, or does not suit the task. It is a `ValueError`, and its exit code is 3.

    Examples
    --------
    >>> import dimbal
    >>> dimbal.SMOTE().fit_resample([[0], [1], [2], [3], [4]], [0, 0, 0, 1, 1])
    Traceback (most recent call last):
    dimbal.errors.DataError: SMOTE with k_neighbors=5 needs 6 or more rows of class 1, but there are 2. ...
    """

    exit_code = 3


class UnavailableError(DimbalError):
    """The cluster or the storage cannot be reached, or has run out of room. Its exit code is 4.

    A job that stops with it resumes when it is run again.

    Examples
    --------
    >>> import dimbal
    >>> from sklearn.datasets import load_breast_cancer
    >>> rows = load_breast_cancer(as_frame=True).frame
    >>> rows.to_parquet("rows.parquet")
    >>> job = {"data": {"path": "rows.parquet", "target": "target"}}
    >>> for attempt in range(3):
    ...     try:
    ...         run = dimbal.run(job, output="runs/first", quiet=True)
    ...         break
    ...     except dimbal.UnavailableError as error:
    ...         print(error)
    """

    exit_code = 4


class LostScheduler(UnavailableError):
    def __str__(self) -> str:
        return "Lost the Dask scheduler. When it is back, run the same command to resume."


class GateError(DimbalError):
    """The run finished, but its model is not good enough to promote. Its exit code is 5.

    Examples
    --------
    >>> import dimbal
    >>> from sklearn.datasets import load_breast_cancer
    >>> rows = load_breast_cancer(as_frame=True).frame
    >>> rows.to_parquet("rows.parquet")
    >>> job = {"data": {"path": "rows.parquet", "target": "target"}}
    >>> job["gate"] = {"min_average_precision": 0.9999}
    >>> job["models"] = [{"kind": "tree", "max_depth": 1}]
    >>> dimbal.run(job, output="runs/{date}", quiet=True)
    Traceback (most recent call last):
    dimbal.errors.GateError: The gate failed, so ... is not promoted: ...
    """

    exit_code = 5


def did_you_mean(name: object, known: Iterable[object]) -> str:
    """A sentence that points from a mistyped name to the nearest known one, or lists them."""
    by_lower_case = {str(option).lower(): str(option) for option in known}
    if close := get_close_matches(str(name).lower(), by_lower_case, n=1):
        return f"Did you mean {by_lower_case[close[0]]!r}?"
    return choose_from(by_lower_case.values())


def choose_from(known: Iterable[str]) -> str:
    """A sentence that lists the names. Of very many it has both ends, where a table keeps its labels."""
    names, half = list(known), _MOST_CHOICES // 2
    if len(names) > _MOST_CHOICES:
        names[half:-half] = [f"({len(names) - _MOST_CHOICES:,} more)"]
    return f"Choose from: {', '.join(names)}."
