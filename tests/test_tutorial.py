"""The commands of docs/tutorial.md, as they are written, and what it says of their results."""

import json
import re
import shlex
from pathlib import Path

import pandas as pd

from tests.command_line import dimbal

TUTORIAL = Path(__file__).parents[1] / "docs/tutorial.md"


def test_the_tutorial_goes_from_a_lake_to_alerts_and_monitoring(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for language, text in re.findall(r"```(\w+)\n(.*?)```", TUTORIAL.read_text(), re.DOTALL):
        if language == "toml":
            Path("nightly.toml").write_text(text)
            continue
        for line in text.splitlines():
            program, *arguments = shlex.split(line, comments=True)
            assert program == "dimbal"
            dimbal(*arguments, exit_code=5 if line.endswith("# exits 5") else 0)

    alerts = pd.read_csv("alerts/2026-03-15.csv")
    assert alerts["card_id"].nunique() == len(alerts) == alerts["reason_3"].count() == 10
    early, late, compared = (
        json.loads(Path("monitor", name, "monitor.json").read_text())
        for name in ("2026-03-18", "2026-04-05", "compared")
    )
    assert early["findings"] == late["findings"] == compared["findings"] == []
    assert (
        early["periods"]["2026-03-15"]["labelled_rows"] == 0 < late["periods"]["2026-03-15"]["labelled_rows"]
    )
    assert compared["run"].endswith("2026-03-22")
    assert compared["overall"]["difference"]["average_precision"]["interval"]
