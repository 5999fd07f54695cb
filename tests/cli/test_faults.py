"""Kill a worker, the driver or the scheduler in the middle of a stage; the result must not change.

Set DIMBAL_FAULTS to a number for a longer run, and DIMBAL_FAULTS_JOB=history for a job with history and
boosted trees. Each 24 faults, or 27 with history, cover every victim in every stage.
"""

import itertools
import os
import random
from collections import Counter

import pytest

from dimbal import events
from dimbal.job.commands.submit import run
from dimbal.job.config.settings import parse_setting
from dimbal.job.stages.driver import STAGES, STAGES_WITH_HISTORY
from dimbal.storage import Location
from tests.cli.jobs import THOROUGH, Store

ROWS_PER_FILE = 9000  # three blocks in all
TWO_WORKERS = {"cluster.min_workers": 2}
BY_TIME = {"data.time": "time", "split.gap": "1d"}
HISTORY = 'history=[{by = "shop", of = ["a"], windows = ["1d"]}]'
JOBS = {  # settings, further settings in TOML, and stages
    "plain": (THOROUGH | TWO_WORKERS, [], STAGES),
    "history": (THOROUGH | TWO_WORKERS | BY_TIME | {"models": ["boosted"]}, [HISTORY], STAGES_WITH_HISTORY),
}
SETTINGS, TABLES, ITS_STAGES = JOBS[os.getenv("DIMBAL_FAULTS_JOB", "plain")]


def faults(count):
    rng = random.Random(0)
    stages = rng.sample(ITS_STAGES, len(ITS_STAGES))
    pairs = itertools.cycle(itertools.product(["worker", "driver", "scheduler"], stages))
    for seed, (victim, stage) in enumerate(itertools.islice(pairs, count)):
        yield victim, stage, rng.choice(["disk", "disk", "disk", "bucket"]), seed


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory, cluster):
    """The run's store, and how often each stage waited on its tasks."""
    store, seen = Store(Location(str(tmp_path_factory.mktemp("calm")))).filled(ROWS_PER_FILE), []
    data = {"data.path": (store / "data").url, "data.target": "fraud", "data.id": ["id"]}
    with events.listening(seen.append):
        settings = SETTINGS | dict(map(parse_setting, TABLES)) | data | {"cluster.scheduler": cluster.address}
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
    command = [*store.submit(settings=SETTINGS), *(f"--set={table}" for table in TABLES), "--log-format=json"]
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
        assert saved == 6 or ITS_STAGES.index(stage) <= ITS_STAGES.index("train")
    assert store.table("run/predictions").equals(calm.table("run/predictions"))
    assert store.json("run/metrics.json")["candidates"] == calm.json("run/metrics.json")["candidates"]
    assert sorted((store / "run").stamps()) == sorted((calm / "run").stamps())


def test_a_worker_killed_in_the_history_stage_changes_nothing(cluster, dimbal, disk):
    disk.filled(ROWS_PER_FILE)
    history, settings = ["--set", HISTORY, *cluster.flags], BY_TIME | TWO_WORKERS
    dimbal(*disk.submit("calm", settings), *history).ends()
    driver = dimbal(*disk.submit("run", settings), *history, pause_at=("history", 3)).paused()
    cluster.replace_worker(cluster.workers[0])
    driver.resume().ends()
    assert disk.table("run/predictions").equals(disk.table("calm/predictions"))
