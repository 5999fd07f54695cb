"""Commands that score new rows with a run's model."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from dimbal.cli.common import cluster_options, command, overwrite_option, storage_options
from dimbal.cli.startup import tuned_process
from dimbal.errors import GateError
from dimbal.storage import Location

if TYPE_CHECKING:
    from dimbal.job.config.keys import PredictKeys
    from dimbal.job.store.trained import TrainedRun

history_option = click.option(
    "--history",
    multiple=True,
    metavar="PATH",
    help="Earlier rows with their labels, for a model with history features.",
)
no_check_option = click.option(
    "--no-check", is_flag=True, help="Score the rows even if they are unlike the training rows."
)
_keep = click.option(
    "--keep", multiple=True, metavar="COLUMN", help="Also copy this input column to the output."
)


def _reasons(default: int) -> Any:
    return click.option(
        "--reasons",
        type=click.IntRange(0, 100),
        default=default,
        show_default=True,
        metavar="N",
        help="Give each row's N strongest reasons.",
    )


@command
@click.argument("run")
@click.argument("data")
@click.argument("out")
@history_option
@_keep
@_reasons(0)
@no_check_option
@overwrite_option
@cluster_options
@tuned_process()
def predict(
    settings: dict[str, Any],
    run: str,
    data: str,
    out: str,
    history: tuple[str, ...],
    keep: tuple[str, ...],
    reasons: int,
    no_check: bool,
    overwrite: bool,
) -> None:
    """Score DATA with the model of RUN, and write the scores to OUT.

    RUN is a run folder, a `latest` pointer, or the folder that holds one. For another threshold, set
    threshold.rule and threshold.value.
    """
    from dimbal.job.commands.predict import predict_files

    trained, keys, output = _opened(settings, run, data, out, no_check)
    rows = predict_files(trained, keys, keys.earlier(history), keep, reasons, output, overwrite)
    click.echo(f"Wrote {rows:,} scored rows to {output}")


@command
@click.argument("run")
@click.argument("data")
@click.argument("out", metavar="OUT.csv")
@click.option("--top", type=click.IntRange(1), metavar="N", help="List each day's N highest scores instead.")
@click.option("--per", metavar="COLUMN", help="List only the highest row of each card, or other value.")
@click.option("--exclude", metavar="FILE", help="Leave out the cards that this file lists.")
@click.option("--plain", is_flag=True, help="Write exact values for a script, unprotected for a spreadsheet.")
@history_option
@_keep
@_reasons(3)
@no_check_option
@overwrite_option
@cluster_options
@tuned_process()
def alerts(
    settings: dict[str, Any],
    run: str,
    data: str,
    out: str,
    exclude: str | None,
    history: tuple[str, ...],
    no_check: bool,
    overwrite: bool,
    **choices: Any,
) -> None:
    """Write the rows of DATA that reach the threshold of RUN, ranked and with reasons, to OUT.csv.

    RUN is a run folder, a `latest` pointer, or the folder that holds one. For another threshold, set
    threshold.rule and threshold.value.
    """
    from dimbal.job.commands.alerts import AlertOptions, list_alerts

    trained, keys, output = _opened(settings, run, data, out, no_check)
    options = AlertOptions(
        exclude=None if exclude is None else Location(exclude, keys.data.storage), **choices
    )
    count = list_alerts(trained, keys, keys.earlier(history), options, output, overwrite)
    click.echo(f"Wrote {count:,} alert{'s' * (count != 1)} to {output}")


@command
@click.argument("run")
@click.argument("data")
@click.argument("out")
@click.option("--against", metavar="RUN", help="Compare with this run's model, on the same rows.")
@click.option(
    "--as-of", metavar="DATE", help="When the labels were last updated. Default: at the newest row."
)
@click.option("--period", type=click.Choice(["day", "week"]), help="Default: days, for up to five weeks.")
@history_option
@click.option("--no-check", is_flag=True, help="Score the rows even if they have too little history.")
@overwrite_option
@cluster_options
@tuned_process()
def monitor(
    settings: dict[str, Any],
    run: str,
    data: str,
    out: str,
    against: str | None,
    history: tuple[str, ...],
    no_check: bool,
    overwrite: bool,
    **choices: Any,
) -> None:
    """Show whether the model of RUN still works on DATA, in OUT/report.html and OUT/monitor.json.

    It gives the drift, the alert load, and the metrics on rows old enough for their labels to be known. It
    exits with 5 if a bound is broken, such as --set gate.max_drift=0.25 or --set gate.min_recall=0.6.
    """
    from dimbal.job.commands.monitor import MonitorOptions, monitor_files
    from dimbal.job.config.monitor_keys import MonitorKeys
    from dimbal.job.store.trained import TrainedRun
    from dimbal.report.monitor import print_monitor

    trained, keys, output = _opened(settings, run, data, out, no_check, MonitorKeys)
    other = None if against is None else TrainedRun.open(Location(against, output.options), not no_check)
    options = MonitorOptions(other, **choices)
    result = monitor_files(trained, keys, keys.earlier(history), options, output, overwrite)
    print_monitor(result, str(output))
    if (gate := result["gate"]) and not gate["passed"]:
        raise GateError(" ".join(check["message"] for check in gate["checks"] if not check["passed"]))


def _opened(
    settings: dict[str, Any],
    run: str,
    data: str,
    out: str,
    no_check: bool,
    kind: type[PredictKeys] | None = None,
) -> tuple[TrainedRun, Any, Location]:
    from dimbal.job.config.keys import PredictKeys
    from dimbal.job.config.settings import nested, validated
    from dimbal.job.store.trained import TrainedRun

    keys = validated(kind or PredictKeys, nested({"data.path": data} | settings))
    output = Location(out, storage_options(settings))
    return TrainedRun.open(Location(run, output.options), not no_check, keys.threshold), keys, output
