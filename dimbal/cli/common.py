"""What the commands share: their options, their logging and how they report errors."""

import contextvars
import functools
import logging
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import click

from dimbal import events
from dimbal.errors import DimbalError, JobError
from dimbal.interrupts import Interrupted, stopping_on_signals
from dimbal.report.progress import json_log, printable, showing_progress
from dimbal.storage import redact

Command = Callable[..., None]

date_option = click.option(
    "--date", type=click.DateTime(["%Y-%m-%d"]), help="The value of {date}. Default: today in UTC."
)
overwrite_option = click.option(
    "--overwrite", is_flag=True, help="Replace earlier output when the new is ready."
)
_CLUSTER_OPTIONS = {
    "scheduler": click.option(
        "--scheduler", metavar="ADDRESS", help="Use this Dask scheduler, not a local cluster."
    ),
    "scheduler_file": click.option(
        "--scheduler-file", metavar="PATH", help="Use the scheduler that wrote this file."
    ),
    "workers": click.option(
        "--workers", type=click.IntRange(1), metavar="N", help="Start this many local worker processes."
    ),
    "memory_limit": click.option(
        "--memory-limit", metavar="SIZE", help="Memory for each local worker, such as 2GB."
    ),
}


def command(function: Command) -> click.Command:
    """A command that receives `settings`: every `--set` and cluster option, by its key in a job file."""

    @click.option(
        "--set", "assignments", multiple=True, metavar="KEY=VALUE", help="Set a job key, such as cv.folds=3."
    )
    @click.option(
        "--log-format", type=click.Choice(["text", "json"]), default="text", help="For standard error."
    )
    @functools.wraps(function)
    def guarded(assignments: tuple[str, ...], log_format: str, **arguments: Any) -> None:
        try:
            with stopping_on_signals(), showing_progress(log_format), _quiet_libraries():
                cluster = {f"cluster.{key}": arguments.pop(key, None) for key in _CLUSTER_OPTIONS}
                function(settings=_parse_assignments(assignments) | given(cluster), **arguments)
        except (DimbalError, Interrupted) as error:
            _fail(str(error), error.exit_code, log_format)
        except BrokenPipeError:
            raise
        except Exception:
            _fail(f"This is a bug in dimbal; please report it.\n{traceback.format_exc()}", 1, log_format)

    return click.command()(guarded)


def cluster_options(function: Command) -> Command:
    for option in reversed(_CLUSTER_OPTIONS.values()):
        function = option(function)
    return function


def given(settings: dict[str, Any]) -> dict[str, Any]:
    """Only the options that the user gave."""
    return {
        key: list(value) if isinstance(value, tuple) else value
        for key, value in settings.items()
        if value not in (None, ())
    }


def storage_options(settings: dict[str, Any]) -> dict[str, Any]:
    """The fsspec options for an output: `output.storage`, or else `data.storage`."""
    if not settings:
        return {}
    from dimbal.job.config.settings import get_key, nested

    keys = nested(settings)
    for key in ("output.storage", "data.storage"):
        if isinstance(options := get_key(keys, key), dict):
            return options
        if options is not None:
            raise JobError(f"{key} must be a table, as in --set {key}.endpoint_url=URL.")
    return {}


def _parse_assignments(assignments: tuple[str, ...]) -> dict[str, Any]:
    if not assignments:
        return {}
    from dimbal.job.config.settings import parse_setting

    return dict(map(parse_setting, assignments))


@contextmanager
def _quiet_libraries() -> Iterator[None]:
    """Turn warnings into events, and silence Dask's tracebacks for errors that dimbal reports anyway."""
    listeners = contextvars.copy_context()  # A warning may come from any thread.

    def log(message: Warning | str, *place: Any) -> None:
        listeners.copy().run(events.emit, "warning", message=redact(str(message)))

    with warnings.catch_warnings():
        warnings.showwarning = log  # type: ignore[assignment]
        logging.disable(logging.ERROR)
        try:
            yield
        finally:
            logging.disable(logging.NOTSET)


def _fail(message: str, exit_code: int, log_format: str) -> None:
    if log_format == "json":
        with events.listening(json_log):
            events.emit("error", message=redact(message), exit_code=exit_code)
    else:
        click.echo("Error: " + "\n".join(map(printable, redact(message).splitlines())), err=True)
    sys.exit(exit_code)
