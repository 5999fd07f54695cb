"""Commands that write training data."""

from __future__ import annotations

import datetime as dt
from typing import Any

import click

from dimbal.cli.common import cluster_options, command, date_option, given, overwrite_option, storage_options
from dimbal.cli.startup import tuned_process
from dimbal.report.progress import class_counts, printable
from dimbal.storage import Location

_seed = click.option("--seed", type=click.IntRange(0), default=0, show_default=True)


@command
@click.argument("data")
@click.argument("out")
@click.option("--target", required=True, metavar="COLUMN", help="The column that holds the labels.")
@click.option(
    "--sampler", multiple=True, default=["smote"], metavar="KIND", help="Default: smote. Repeat to chain."
)
@click.option("--id", "ids", multiple=True, metavar="COLUMN", help="An id column. New rows get null.")
@_seed
@overwrite_option
@cluster_options
@tuned_process()
def resample(
    settings: dict[str, Any],
    data: str,
    out: str,
    target: str,
    sampler: tuple[str, ...],
    ids: tuple[str, ...],
    seed: int,
    overwrite: bool,
) -> None:
    """Write DATA to OUT with its classes balanced.

    Set the samplers' parameters by position, as in --set samplers.0.sampling_strategy=0.1.
    """
    from dimbal.job.commands.resample import resample_files
    from dimbal.job.config.loading import load_job

    shortcuts = {"data.path": data, "data.target": target, "data.id": ids, "seed": seed}
    job = load_job({"samplers": [{"kind": kind} for kind in sampler]}, given(shortcuts) | settings)
    output = Location(out, storage_options(settings))
    counts = resample_files(job, output, overwrite)
    click.echo(printable(f"Wrote {sum(counts.values()):,} rows ({class_counts(counts)}) to {output}"))


@command
@click.argument("job_file", metavar="JOB.toml")
@click.argument("out")
@date_option
@overwrite_option
@cluster_options
@tuned_process()
def features(
    settings: dict[str, Any], job_file: str, out: str, date: dt.datetime | None, overwrite: bool
) -> None:
    """Write the job's input to OUT with its history features."""
    from dimbal.job.commands.features import write_features
    from dimbal.job.config.loading import load_job

    job = load_job(job_file, settings, date.date() if date else None)
    output = Location(out, job.output_storage)
    rows, columns = write_features(job, output, overwrite)
    click.echo(f"Wrote {rows:,} rows with {columns:,} history features to {output}")


@command
@click.argument("out")
@click.option("--rows", type=click.IntRange(1), default=1_000_000, show_default=True)
@click.option("--fraud-rate", type=click.FloatRange(0, 0.5, min_open=True), default=0.004, show_default=True)
@_seed
@cluster_options
def generate(settings: dict[str, Any], out: str, rows: int, fraud_rate: float, seed: int) -> None:
    """Write synthetic card transactions to OUT, partitioned by day."""
    from dimbal.cluster.health import working_on
    from dimbal.engine import run
    from dimbal.generate import generate as write_transactions
    from dimbal.job.config.keys import OutputKeys
    from dimbal.job.config.settings import nested, validated

    output = Location(out, storage_options(settings))
    with working_on(validated(OutputKeys, nested(settings)).cluster, 100 * rows, []) as backend:
        frauds = run(write_transactions(output, rows, seed, fraud_rate), backend)
    click.echo(f"Wrote {rows:,} transactions, {frauds:,} of them fraud (is_fraud), to {output}")
