import re
import sys

from dimbal import events
from dimbal.report.progress import showing_progress


def test_a_terminals_bar_goes_on_in_the_next_wave_and_is_gone_before_the_results(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    for name, value in {"TERM": "xterm", "TTY_COMPATIBLE": "1", "NO_COLOR": "1", "COLUMNS": "100"}.items():
        monkeypatch.setenv(name, value)
    with showing_progress("text"):
        for done in (0, 2):
            events.emit("fitting", done=done, under_way=2, total=4)
            with events.stage("train"):
                for tasks in (0, 5, 6, 0, 3):
                    events.emit("progress", done=tasks, total=6)
                events.emit("fitted", done=done + 2)
        shown = capsys.readouterr().err
    bars = [len(bar) for bar in re.findall("train +(━*)", shown)]
    assert bars == sorted(bars) and bars[0] == 0 < bars[len(bars) // 2] < bars[-1]
    assert "4 of 4 fits" in shown and re.search(r"train: done in \S+ s\n$", shown)
    assert capsys.readouterr().err == ""
