"""Commands that score new rows with a run's model."""

from __future__ import annotations

from typing import Any

import click

from dimbal.cli.common import cluster_options, command, overwrite_option, storage_options
from dimbal.cli.startup import tuned_process
from dimbal.storage import Location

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


@command
@click.argument("run")
@click.argument("data")
@click.argument("out")
@history_option
@_keep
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
    no_check: bool,
    overwrite: bool,
) -> None:
    """Score DATA with the model of RUN, and write the scores to OUT.

    RUN is a run folder, a `latest` pointer, or the folder that holds one.
    """
    from dimbal.job.commands.predict import predict_files
    from dimbal.job.config.keys import PredictKeys
    from dimbal.job.config.settings import nested, validated
    from dimbal.job.store.trained import TrainedRun

    keys = validated(PredictKeys, nested({"data.path": data} | settings))
    output = Location(out, storage_options(settings))
    model = TrainedRun.open(Location(run, output.options), check=not no_check).model
    rows = predict_files(model, keys.data, keep, keys.cluster, output, overwrite, keys.earlier(history))
    click.echo(f"Wrote {rows:,} scored rows to {output}")
