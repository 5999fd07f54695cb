"""What a job says about its neighbour searches, before and while they run."""

import itertools
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from dimbal import events
from dimbal.engine import Capacity, run
from dimbal.job.config.loading import load_job
from dimbal.job.stages.planning import experiment_of
from dimbal.neighbors import nearest, progress, smallest_mean_distance
from dimbal.neighbors.duration import thread_seconds
from dimbal.report.progress import PlainLog
from dimbal.selection import search_time
from dimbal.storage import Location
from tests.neighbors.cases import CRAMPED, SMALL_GROUPS, cut, rows_of, space_for
from tests.tables import Claiming

DAY = 86_400


def test_a_large_job_gets_an_estimate_for_each_sampler_that_searches(tmp_path, capsys):
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"x": random.random(900_000), "y": random.random(900_000) < 0.4})
    rows.to_parquet(path := tmp_path / "rows.parquet")
    job = load_job({"data": {"path": str(path), "target": "y"}}, {})

    async def estimate():
        return await search_time.announce_search_time(
            await experiment_of(job, Location(str(tmp_path / "scratch")))
        )

    with events.listening(PlainLog()):
        seconds = run(estimate(), Claiming(Capacity(workers=1, threads=1, worker_memory=10**10)))
    assert list(seconds) == ["smote", "nearmiss"]
    assert min(seconds.values()) > 0
    log = capsys.readouterr().err
    assert "Neighbour searches on 1 thread: " in log
    assert "Warning" not in log  # One column prunes nearly all of the 10¹¹ pairs.


@pytest.mark.parametrize("options", [{}, {"kept": 30_000_000}, {"kept": 10_000}])
def test_a_large_minority_in_100_million_rows_takes_hours_at_least(options):
    block = rows_of("gaussian", 4000, 24)
    sides = cut(block.take(slice(1000))), cut(block.take(slice(1000, None)), [1500])
    seconds = run(thread_seconds("test", *sides, 3, space_for(block), (70_000_000, 30_000_000), **options))
    assert DAY / 24 < seconds < np.inf


def test_a_search_of_weeks_is_announced_with_a_remedy(monkeypatch, capsys):
    async def search_seconds(experiment):
        return {"smote": 2 * DAY, "nearmiss": 20 * DAY}

    monkeypatch.setattr(search_time, "search_seconds", search_seconds)
    with events.listening(PlainLog()):
        run(search_time.announce_search_time(None))
    estimate, warning = capsys.readouterr().err.splitlines()
    assert estimate.endswith("about 2 days for smote, about 3 weeks for nearmiss")
    assert "about 3 weeks, and nearmiss takes longest" in warning
    assert "--sampler random_under" in warning


@pytest.mark.parametrize(("search", "arguments"), [(nearest, [3]), (smallest_mean_distance, [3, 20])])
def test_a_slow_search_tells_its_progress_and_the_time_left(search, arguments, monkeypatch, capsys):
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=itertools.count(0, 600).__next__))
    block, heard = rows_of("gaussian", 200, 3), []
    table = cut(block, range(20, 200, 20))
    with events.listening(heard.append, PlainLog()):
        run(
            search("smote-neighbors", table, table, *arguments, space_for(block), **SMALL_GROUPS),
            Claiming(CRAMPED),
        )
    done = [event["done"] for event in heard]
    assert done == sorted(set(done))
    assert (done[-1], heard[-1]["seconds_left"]) == (200, 0)
    assert heard[0]["seconds_left"] == pytest.approx(600 * (200 - done[0]) / done[0])
    assert f"smote: {done[0] // 2}% of a neighbour search done, about " in capsys.readouterr().err
