"""The command that hands a model to other tools."""

from typing import Any

import click

from dimbal.cli.common import command, overwrite_option, storage_options
from dimbal.storage import Location


@command
@click.argument("run")
@click.argument("out")
@click.option("--format", "form", type=click.Choice(["onnx", "mlflow"]), default="onnx", show_default=True)
@click.option("--no-check", is_flag=True, help="Export even if the model's library has another version.")
@overwrite_option
def export(settings: dict[str, Any], run: str, out: str, form: str, no_check: bool, overwrite: bool) -> None:
    """Write the model of RUN to OUT, as an ONNX file or an MLflow folder.

    It holds the preparation, the model, the calibration and the threshold. RUN is a run folder, a `latest`
    pointer, or the folder that holds one. For another threshold, set threshold.rule and threshold.value.
    """
    from dimbal.job.commands.export import export_model
    from dimbal.job.config.keys import ExportKeys
    from dimbal.job.config.settings import nested, validated
    from dimbal.job.store.trained import TrainedRun

    keys = validated(ExportKeys, nested(settings))
    output = Location(out, storage_options(settings))
    model = TrainedRun.open(Location(run, output.options), not no_check, keys.threshold).model
    export_model(model, form, output, overwrite)
    click.echo(f"Wrote {model.index['candidate']} to {output}")
