"""The `dimbal` command, run in this process."""

import pandas as pd
from click.testing import CliRunner

from dimbal.cli import main

QUICK = ["--sampler", "none", "--set", "cv.folds=0"]


def dimbal(*arguments, exit_code=0):
    result = CliRunner().invoke(main, list(map(str, arguments)))
    assert result.exit_code == exit_code and "Traceback" not in result.stderr, result.stderr
    return result


def predicted(run, data, out, *options):
    dimbal("predict", run, data, out, "--overwrite", *options)
    return pd.read_parquet(out)
