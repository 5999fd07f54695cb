"""Commands that start from a job."""

import datetime as dt
from contextlib import nullcontext
from typing import Any

import click

from dimbal.cli.common import cluster_options, command, date_option, given
from dimbal.cli.startup import compiling_ahead, tuned_process
from dimbal.errors import JobError


@command
@click.argument("job_file", required=False, metavar="[JOB.toml]")
@click.option(
    "--data",
    multiple=True,
    metavar="PATH",
    help="Parquet or CSV (a file, folder, glob or URL), or a Delta or Iceberg table.",
)
@click.option("--target", metavar="COLUMN", help="The column that holds the labels.")
@click.option(
    "--sampler", multiple=True, metavar="KIND", help="Repeat to compare. Default: none, smote, nearmiss."
)
@click.option("--model", multiple=True, metavar="KIND", help="Repeat to compare. Default: logistic.")
@click.option("--output", metavar="DIR", help="The run folder. Default: runs/{name}/{fingerprint}.")
@date_option
@click.option(
    "--reuse", metavar="RUN", help="Take the fits that RUN has made, and make only the rest. Try: latest."
)
@click.option("--dry-run", is_flag=True, help="Check the job and print its plan, without training.")
@click.option("--detach", is_flag=True, help="Print the run folder and leave the job running.")
@cluster_options
@tuned_process()
def submit(
    settings: dict[str, Any],
    job_file: str | None,
    date: dt.datetime | None,
    reuse: str | None,
    dry_run: bool,
    detach: bool,
    **options: Any,
) -> None:
    """Compare samplers and models, and publish the best."""
    from dimbal.job.commands import submit as jobs
    from dimbal.job.config.loading import load_job
    from dimbal.report.terminal import print_plan, print_results

    keys = {"data": "data.path", "target": "data.target", "output": "output.path"}
    shortcuts = {key: options[option] for option, key in keys.items()}
    shortcuts |= {
        f"{what}s": tuple({"kind": kind} for kind in options[what]) for what in ("sampler", "model")
    }
    settings = given(shortcuts) | settings
    if not job_file and not {"data.path", "data.target"} <= settings.keys():
        raise JobError("Give a job file, or both --data and --target.")
    submission = jobs.submission_of(load_job(job_file or {}, settings, date.date() if date else None), reuse)
    if dry_run:
        from dimbal.job.commands.preview import plan

        jobs.is_finished(submission)  # Called for its checks of the folder and the candidates.
        print_plan(plan(submission))
    elif detach and not jobs.is_finished(submission):
        from dimbal.job.commands.detach import detach as start_detached

        start_detached(submission)
        click.echo(submission.folder.root)
    else:
        with nullcontext() if submission.folder.manifest() else compiling_ahead():
            finished = jobs.submit(submission)
        if detach:
            click.echo(finished.path)
        else:
            print_results(finished.metrics, finished.manifest, finished.path)
        jobs.check_gate(finished)


@command
@click.argument("data", nargs=-1, required=True)
@click.option("--target", required=True, metavar="COLUMN", help="The column that holds the labels.")
@cluster_options
def init(settings: dict[str, Any], data: tuple[str, ...], target: str) -> None:
    """Print a commented job file for DATA."""
    from dimbal.job.commands.preview import initial_job_file

    click.echo(initial_job_file({"data.path": list(data), "data.target": target} | settings))
