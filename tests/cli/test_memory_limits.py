"""With too little memory, a command finishes or stops with the sizes. It never waits for ever."""

import re
import subprocess
import sys
import time

import dask
import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster

from dimbal.engine import compute, run, task
from dimbal.engine.backends import Cluster
from dimbal.errors import UnavailableError
from tests.cli.processes import eventually

LIMIT = 700_000_000


def fill_memory(then_free, dask_worker):
    """In pieces so small that malloc keeps them when they are freed, as long as the last one stays."""
    n_pieces = int(0.9 * LIMIT - psutil.Process().memory_info().rss) // 50_000
    pieces = [b"x" * (50_000 + i % 2) for i in range(n_pieces)]
    dask_worker.ballast = pieces[::100] if then_free else pieces


def paused_cluster(own_cluster, then_free):
    cluster = own_cluster(n_workers=0)
    cluster.add_worker("--memory-limit", LIMIT)
    with Client(cluster.address) as client:
        client.wait_for_workers(1)
        client.run(fill_memory, then_free)
        eventually(lambda: "paused" in client.run(lambda dask_worker: dask_worker.status.name).values())
    return cluster


def test_a_worker_that_stays_paused_ends_the_command_with_the_sizes(dimbal, own_cluster):
    cluster = paused_cluster(own_cluster, then_free=False)
    command = dimbal("generate", "lake", "--rows", 1000, *cluster.flags).ends(4)
    assert re.search(r"1 of 1 workers stay paused .* 0\.\d\d GB of its 0\.70 GB", command.stderr)


@pytest.mark.skipif(sys.platform != "linux", reason="needs glibc's malloc")
def test_a_worker_paused_by_memory_that_it_has_freed_goes_on(dimbal, own_cluster):
    cluster = paused_cluster(own_cluster, then_free=True)
    assert "Wrote 1,000" in dimbal("generate", "lake", "--rows", 1000, *cluster.flags).ends().stdout


def test_workers_that_keep_being_restarted_end_the_work_with_the_sizes():
    def overfill():
        held = np.ones(300_000_000, np.uint8)
        time.sleep(60)
        return len(held)

    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 10}),
        LocalCluster(n_workers=1, threads_per_worker=1, memory_limit="300MB", **loopback) as cluster,
        Client(cluster) as client,
        pytest.raises(UnavailableError, match=r"restarted \d times .* of its 0\.30 GB"),
    ):
        backend = Cluster(client)
        backend.capacity()  # Every job asks first. Later, the worker may be away whenever it is asked for.
        run(compute(task("overfill", overfill)), backend)


@pytest.mark.parametrize("command", ["submit", "resample", "generate"])
def test_workers_too_small_for_any_work_are_refused(dimbal, disk, command):
    arguments = {
        "submit": disk.submit(),
        "resample": [*disk.command("resample", "data", "out"), "--target", "fraud"],
        "generate": ["generate", "lake"],
    }
    dimbal(*arguments[command], "--memory-limit", "300MB").ends(2, "the smallest has 0.30 GB")


def test_the_estimate_counts_what_a_model_imports(dimbal, disk):
    pytest.importorskip("torch")
    plans = [dimbal(*disk.submit(), "--dry-run", "--model", kind).ends() for kind in ("logistic", "mlp")]
    plain, with_torch = (float(re.search(r"about ([\d.]+) GB", plan.stdout)[1]) for plan in plans)
    assert 0.4 < plain < 0.6 < with_torch  # Workers rest at 0.31 and 0.49 GB, and pause at 80%.


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_RSS")
def test_threads_are_sized_by_the_limit_of_their_process():
    script = f"""
import resource, sys
resource.setrlimit(resource.RLIMIT_RSS, ({LIMIT}, {LIMIT}))
from dimbal.engine.backends import Threads
print(Threads().capacity().memory, "distributed" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == [str(LIMIT), "False"]
