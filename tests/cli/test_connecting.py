import os
import signal
import socket
from pathlib import Path

import pytest
from distributed import Client

from tests.cli.processes import alive_in_session, eventually


def test_an_address_in_dasks_own_configuration(dimbal, disk, cluster):
    with Client(cluster.address, set_as_default=False) as client:
        before = client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)
        dimbal(*disk.submit(), env={"DASK_SCHEDULER_ADDRESS": cluster.address}).ends()
        assert client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks) > before


def test_tls(dimbal, disk, own_cluster, tls):
    options, keys = tls
    where = ["--scheduler", own_cluster(1, options).address]
    dimbal(*disk.submit(), *where).ends(2, "cluster.tls")
    dimbal(*disk.submit(settings=keys)).ends(2, "cluster.tls is for a running scheduler")
    dimbal(*disk.submit(settings=keys), *where).ends()


def test_a_cluster_class_is_started_scaled_and_closed(dimbal, disk):
    options = {"n_workers": 0, "threads_per_worker": 1, "processes": False, "protocol": "tcp"}
    options |= {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    keys = {"cluster.class": "distributed.LocalCluster", "cluster.workers": 2, "cluster.min_workers": 2}
    keys |= {f"cluster.options.{name}": value for name, value in options.items()}
    assert not alive_in_session(dimbal(*disk.submit(settings=keys)).ends().pid)


@pytest.mark.parametrize(
    ("keys", "exit_code", "message"),
    [
        ({"cluster.class": "nowhere.Cluster"}, 2, "Install its package"),
        ({"cluster.class": "distributed.SpecCluster", "cluster.options.x": 1}, 2, "Check cluster.options"),
        ({"cluster.scheduler": "tpc://127.0.0.1:1"}, 2, "tcp://HOST:PORT"),
        ({"cluster.scheduler_file": "absent.json", "cluster.timeout": 0.2}, 4, "named no address"),
    ],
)
def test_a_cluster_that_cannot_be_had(dimbal, disk, keys, exit_code, message):
    dimbal(*disk.submit(settings=keys)).ends(exit_code, message)


def test_a_scheduler_that_is_not_there(dimbal, disk):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        keys = {"cluster.scheduler": f"tcp://127.0.0.1:{deaf.getsockname()[1]}", "cluster.timeout": "1s"}
        dimbal(*disk.submit(settings=keys)).ends(4, "Cannot reach a Dask scheduler")
    assert "Cannot reach" in dimbal(*disk.command("logs", "run")).ends().stdout


def test_workers_are_awaited_for_a_time_and_late_ones_are_used(dimbal, disk, own_cluster):
    cluster = own_cluster(0)
    dimbal(*disk.submit(settings={"cluster.wait": 0.5}), *cluster.flags).ends(4, "0 of the 1 workers")
    driver = dimbal(*disk.submit(), *cluster.flags, pause_at=("prepare", 1))
    cluster.add_worker()
    driver.paused()
    cluster.workers[0].kill()
    driver.resume()
    cluster.add_worker()
    driver.ends()


def test_a_silent_scheduler_is_given_up(dimbal, disk, own_cluster):
    cluster = own_cluster(1)
    driver = dimbal(*disk.submit(settings={"cluster.timeout": 4}), *cluster.flags, pause_at=("split", 1))
    driver.paused()
    os.kill(cluster.scheduler.pid, signal.SIGSTOP)
    driver.resume().ends(4, "Lost the Dask scheduler")


def test_a_worker_with_another_dimbal_is_refused(dimbal, disk, own_cluster, tmp_path):
    metadata = tmp_path / "old/dimbal-0.0.1.dist-info/METADATA"
    metadata.parent.mkdir(parents=True)
    metadata.write_text("Name: dimbal\nVersion: 0.0.1\n")
    (tmp_path / "older.py").write_text(f"import sys; sys.path.insert(0, {str(tmp_path / 'old')!r})")
    cluster = own_cluster(0)
    cluster.add_worker("--preload", tmp_path / "older.py")
    dimbal(*disk.submit(), *cluster.flags).ends(4, "has dimbal 0.0.1")


@pytest.mark.skipif(not Path("/proc/self/cwd").exists(), reason="needs a path that differs by process")
@pytest.mark.parametrize("detach", [[], ["--detach"]])
def test_workers_must_see_the_input_and_the_output(dimbal, disk, cluster, detach):
    for key, path in (("data.path", "/proc/self/cwd/store/data"), ("output.path", "/proc/self/cwd/out")):
        dimbal(*disk.submit(settings={key: path}), *cluster.flags, *detach).ends(4, f"cannot see {path}")


def test_losing_every_worker_ends_the_run(dimbal, disk, own_cluster):
    cluster = own_cluster(1)
    eventually(lambda: "Register worker" in cluster.scheduler.stderr)
    driver = dimbal(*disk.submit(settings={"cluster.wait": 1}), *cluster.flags, pause_at=("split", 1))
    driver.paused()
    cluster.workers[0].kill()
    driver.resume().ends(4, "0 of the 1 workers")


@pytest.mark.parametrize(("key", "value"), [("memory_limit", 2), ("dashboard_address", "localhost:x")])
def test_a_local_cluster_that_could_not_start_is_refused(dimbal, disk, key, value):
    dimbal(*disk.submit(settings={f"cluster.{key}": value})).ends(2, f"cluster.{key}: ")
