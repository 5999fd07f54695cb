"""Kill a worker, the driver or the scheduler in the middle of a stage; the result must not change.

Set DIMBAL_FAULTS to a number for a longer run. Each 24 faults cover every victim in every stage.
"""

import itertools
import os
import random
from collections import Counter

import pytest

from dimbal import events
from dimbal.job.commands.submit import run
from dimbal.job.stages.driver import STAGES
from dimbal.storage import Location
from tests.cli.jobs import THOROUGH, Store

ROWS_PER_FILE = 9000  # three blocks in all
TWO_WORKERS = THOROUGH | {"cluster.min_workers": 2}


def faults(count):
    rng = random.Random(0)
    pairs = itertools.cycle(itertools.product(["worker", "driver", "scheduler"], rng.sample(STAGES, 8)))
    for seed, (victim, stage) in enumerate(itertools.islice(pairs, count)):
        yield victim, stage, rng.choice(["disk", "disk", "disk", "bucket"]), seed


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory, cluster):
    """The run's store, and how often each stage waited on its tasks."""
    store, seen = Store(Location(str(tmp_path_factory.mktemp("calm")))).filled(ROWS_PER_FILE), []
    data = {"data.path": (store / "data").url, "data.target": "fraud", "data.id": ["id"]}
    with events.listening(seen.append):
        settings = TWO_WORKERS | data | {"cluster.scheduler": cluster.address}
        run({}, output=(store / "run").url, settings=settings, quiet=True)
    waits, stage = Counter(), None
    for event in seen:
        stage = event.get("stage", stage)
        waits[stage] += event["event"] == "progress"
    return store, waits


@pytest.mark.parametrize(
    ("victim", "stage", "storage", "seed"), list(faults(int(os.getenv("DIMBAL_FAULTS", 17))))
)
def test_a_fault_changes_nothing(victim, stage, storage, seed, undisturbed, cluster, dimbal, request):
    (calm, waits), rng = undisturbed, random.Random(seed)
    store = request.getfixturevalue(storage).filled(ROWS_PER_FILE)
    command = [*store.submit(settings=TWO_WORKERS), "--log-format", "json"]
    driver = dimbal(*command, *cluster.flags, pause_at=(stage, rng.randint(1, waits[stage]))).paused()
    if victim == "worker":
        cluster.replace_worker(rng.choice(cluster.workers))
        driver.resume().ends()
    else:
        if victim == "driver":
            driver.kill()
        else:
            cluster.scheduler.kill()
            try:
                driver.resume().ends(4, "Lost the Dask scheduler")
            finally:
                cluster.stop()
                cluster.start()
        assert not (store / "run/manifest.json").exists()
        saved = sum(file.name == "model.json" for file in (store / "run/_work/fits").files())
        logged = dimbal(*command, *cluster.flags).ends().events
        assert sum(event["fits"] for event in logged if event["event"] == "resumed") == saved
        assert saved == 6 or STAGES.index(stage) <= STAGES.index("train")
    assert store.table("run/predictions").equals(calm.table("run/predictions"))
    assert store.json("run/metrics.json")["candidates"] == calm.json("run/metrics.json")["candidates"]
    assert sorted((store / "run").stamps()) == sorted((calm / "run").stamps())


def test_a_worker_killed_in_the_history_stage_changes_nothing(cluster, dimbal, disk):
    disk.filled(ROWS_PER_FILE)
    history = ["--set", 'history=[{by = "shop", of = ["a"], windows = ["1d"]}]', *cluster.flags]
    settings = {"data.time": "time", "split.gap": "1d", "cluster.min_workers": 2}
    dimbal(*disk.submit("calm", settings), *history).ends()
    driver = dimbal(*disk.submit("run", settings), *history, pause_at=("history", 3)).paused()
    cluster.replace_worker(cluster.workers[0])
    driver.resume().ends()
    assert disk.table("run/predictions").equals(disk.table("calm/predictions"))
