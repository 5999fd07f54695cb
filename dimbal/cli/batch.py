"""Commands that write Parquet."""

from typing import Any

import click

from dimbal.cli.common import cluster_options, command, given, storage_options
from dimbal.cli.startup import tuned_process
from dimbal.report.progress import class_counts, printable
from dimbal.storage import Location

_overwrite = click.option("--overwrite", is_flag=True, help="Replace earlier output when the new is ready.")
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
@_overwrite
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
@click.argument("run")
@click.argument("data")
@click.argument("out")
@click.option("--keep", multiple=True, metavar="COLUMN", help="Also copy this input column to the output.")
@click.option("--no-check", is_flag=True, help="Score the rows even if they are unlike the training rows.")
@_overwrite
@cluster_options
@tuned_process()
def predict(
    settings: dict[str, Any],
    run: str,
    data: str,
    out: str,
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
    from dimbal.job.store.promotion import resolve_model
    from dimbal.serving.saved_model import SavedModel

    keys = validated(PredictKeys, nested({"data.path": data} | settings))
    output = Location(out, storage_options(settings))
    model = SavedModel.open(resolve_model(Location(run, output.options)), check=not no_check)
    rows = predict_files(model, keys.data, keep, keys.cluster, output, overwrite)
    click.echo(f"Wrote {rows:,} scored rows to {output}")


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
