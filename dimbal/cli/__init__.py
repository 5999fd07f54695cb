"""The `dimbal` command. Commands import what they need when they run, so `--help` is instant."""

import click

from dimbal import __version__
from dimbal.cli import batch, export, follow, jobs, scoring


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__)
def main() -> None:
    """Imbalanced learning at cluster scale, on Dask."""


for command in (
    jobs.submit,
    jobs.init,
    batch.resample,
    batch.features,
    scoring.predict,
    scoring.alerts,
    scoring.monitor,
    export.export,
    batch.generate,
    follow.status,
    follow.logs,
    follow.cancel,
):
    main.add_command(command)
