"""Commands that follow a run from its folder."""

import json
from typing import Any

import click

from dimbal.cli.common import command, storage_options
from dimbal.report.progress import printable, stamped_lines
from dimbal.storage import Location

_as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


@command
@click.argument("run")
@_as_json
def status(settings: dict[str, Any], run: str, as_json: bool) -> None:
    """Say whether RUN is running, finished, failed or dead."""
    from dimbal.job.commands.status import find_run, status_of

    _show(status_of(find_run(Location(run, storage_options(settings)))), as_json)


@command
@click.argument("run")
@click.option("--follow", "-f", is_flag=True, help="Keep printing until the run ends.")
@_as_json
def logs(settings: dict[str, Any], run: str, follow: bool, as_json: bool) -> None:
    """Print the log of RUN."""
    from dimbal.job.commands.status import find_run, logged_events

    for event in logged_events(find_run(Location(run, storage_options(settings))), follow):
        if as_json:
            click.echo(json.dumps(event))
        else:
            ended = {"event": "note", "message": f"Stopped: {event.get('message')}"}
            for line in stamped_lines(event | ended if event["event"] == "job_failed" else event):
                click.echo(line)


@command
@click.argument("run")
@_as_json
def cancel(settings: dict[str, Any], run: str, as_json: bool) -> None:
    """Stop RUN. Submitting its job again resumes it."""
    from dimbal.job.commands.status import cancel_run, find_run

    _show(cancel_run(find_run(Location(run, storage_options(settings)))), as_json)


def _show(fields: dict[str, Any], as_json: bool) -> None:
    if as_json:
        click.echo(json.dumps(fields))
        return
    for key, value in fields.items():
        if value is not None:
            click.echo(printable(f"{key.replace('_', ' ')}: {value}"))
