"""The commands of `make demo`, on fewer rows."""

import shlex
import shutil
import subprocess
from pathlib import Path

import pandas as pd

from tests.command_line import QUICK, dimbal

ROOT = Path(__file__).parents[1]


def test_the_demo_scores_the_last_day_as_its_run_did(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "jobs", "jobs")
    shutil.copy(ROOT / "pyproject.toml", ".")
    recipe = subprocess.check_output(["make", "--dry-run", "-f", ROOT / "Makefile", "demo"], text=True)
    lines = map(shlex.split, recipe.replace("\\\n", "").splitlines())
    generate, submit, predict = (words[1:] for words in lines if words[0] == ".venv/bin/dimbal")
    dimbal(*generate, "--rows", 60_000, "--fraud-rate", 0.02)
    dimbal(*submit, *QUICK)
    dimbal(*predict)

    [tested] = map(pd.read_parquet, Path("runs/demo").glob("*/predictions"))
    scored = pd.read_parquet("runs/demo-scores")
    assert scored.transaction_id.iloc[-1] == 59_999
    assert scored.score.tolist() == tested.score.tail(len(scored)).tolist()
