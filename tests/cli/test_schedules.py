"""A nightly job: dates, logs, exit codes, the gate and `latest`."""

import re
import shutil
import subprocess
import sys

import pytest
from click.testing import CliRunner

from dimbal.cli import main
from dimbal.job.commands import submit
from tests.cli.jobs import set_flags

NIGHTLY = """
samplers = ["none"]
cv.folds = 0
split = { test = "1d", end = "{date}" }
gate = { min_roc_auc = 0.6, max_drop = 0.1, metric = "roc_auc" }

[data]
target = "fraud"
time = "time"
features = ["a", "b", "c"]
filters = [["time", ">=", "{date-4d}"]]
"""


@pytest.fixture
def nightly(dimbal, cluster, tmp_path):
    (tmp_path / "nightly.toml").write_text(NIGHTLY)

    def start(store, date, settings=None):
        keys = {"data.path": (store / "data").url, "output.path": (store / "runs/{date}").url}
        flags = set_flags(keys | (settings or {}))
        return dimbal("submit", "nightly.toml", "--date", date, *store.flags, *cluster.flags, *flags)

    return start


def test_latest_moves_only_forward_and_only_past_the_gate(nightly, dimbal, store):
    nightly(store, "2027-01-06").ends(0, "Promoted")
    assert store.json("runs/2027-01-06/metrics.json")["data"]["rows"] == 1000 - 144
    assert store.table("runs/2027-01-06/predictions")["_row"].to_pylist() == list(range(3 * 144, 4 * 144))

    worse = {"data.features": ["noise"], "gate.min_roc_auc": 0.0}
    for _ in range(2):  # A repeat does no work, and ends the same way.
        failed = nightly(store, "2027-01-07", worse).ends(5, "against the promoted model's")
    assert "Already finished" in failed.stderr and store.json("runs/latest")["run"] == "2027-01-06"

    nightly(store, "2027-01-05").ends(0, "latest stays at 2027-01-06")
    nightly(store, "2027-01-08").ends(0, "Promoted")
    [_, drop] = store.json("runs/2027-01-08/manifest.json")["gate"]["checks"]
    assert "on 136 later rows" in drop["message"]

    dimbal(*store.command("predict", "runs/latest", "data", "out")).ends()
    promoted = store.table("runs/2027-01-08/predictions")["score"].to_pylist()
    assert store.table("out")["score"].to_pylist()[-136:] == pytest.approx(promoted)


def test_a_model_below_the_floor_is_never_served(nightly, dimbal, disk):
    nightly(disk, "2027-01-06", {"gate.min_roc_auc": 0.9999}).ends(5, "gate.min_roc_auc is 0.9999")
    assert "gate: failed" in dimbal(*disk.command("status", "runs")).ends().stdout
    for name in ("runs", "runs/latest"):
        dimbal(*disk.command("predict", name, "data", "out")).ends(2, "not a finished run")


def test_a_repeat_mends_a_promotion_that_was_cut_short(nightly, disk):
    nightly(disk, "2027-01-06").ends()
    (disk / "runs/latest").remove()
    nightly(disk, "2027-01-06").ends(0, "Promoted")


def test_a_promoted_run_that_was_deleted_is_named_before_any_work(nightly, dimbal, disk):
    nightly(disk, "2027-01-06").ends()
    shutil.rmtree((disk / "runs/2027-01-06").url)
    assert "read: started" not in nightly(disk, "2027-01-07").ends(2, "2027-01-06 is gone").stderr
    dimbal(*disk.command("status", "runs/latest")).ends(2, "is gone")
    (disk / "runs/latest").remove()
    nightly(disk, "2027-01-07").ends(0, "Promoted")


def test_logs_without_a_terminal_are_plain_or_json(dimbal, disk, cluster):
    plain = dimbal(*disk.submit(), *cluster.flags).ends()
    assert all(re.fullmatch(r"\d{4}-\S+Z [ -~]+", line) for line in plain.stderr.splitlines())
    assert "none+logistic" in plain.stdout and "\x1b" not in plain.stdout
    logged = dimbal(*disk.submit("bad", {"data.positive": 7}), *cluster.flags, "--log-format=json").ends(2)
    assert logged.events[0]["event"] == "job_started" and logged.stdout == ""
    assert logged.events[-1].items() >= {"event": "error", "exit_code": 2}.items()


@pytest.mark.parametrize(
    ("flags", "exit_code"),
    [(["--nonsense"], 2), (["--set", "cv.fold=3"], 2), (["--set", "data.path=absent"], 3)],
)
def test_exit_codes(disk, flags, exit_code):
    assert CliRunner().invoke(main, [*disk.submit(), *flags]).exit_code == exit_code


def test_a_bug_exits_with_1(disk, monkeypatch):
    monkeypatch.setattr(submit, "submit", lambda submission: 1 / 0)
    result = CliRunner().invoke(main, disk.submit())
    assert result.exit_code == 1 and "ZeroDivisionError" in result.stderr


def test_help_status_and_a_repeat_import_nothing_heavy(dimbal, disk, cluster):
    dimbal(*disk.submit(), *cluster.flags).ends()
    for arguments in (["--help"], disk.command("status", "run"), disk.submit()):
        command = [sys.executable, "-X", "importtime", "-m", "dimbal", *arguments]
        imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr.split()
        assert "click" in imported and not {"pandas", "dask", "sklearn", "numba"} & set(imported)
