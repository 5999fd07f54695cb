"""Detaching, status, logs, cancel and signals."""

import json
import os
import signal

import psutil
import pytest

from dimbal.job.commands import status
from dimbal.job.store.folder import RunFolder
from dimbal.job.store.lease import Lease
from dimbal.report import run_state
from tests.cli.processes import alive_in_session, eventually


def status_of(dimbal, store):
    return json.loads(dimbal(*store.command("status", "run"), "--json").ends().stdout)


def state(store):
    return status.status_of(RunFolder(store / "run"))["state"]


def test_a_detached_job_runs_on_the_cluster(dimbal, store, cluster):
    client = dimbal(*store.submit(), "--scheduler", cluster.address, "--detach").ends()
    assert client.stdout.strip() == (store / "run").url and not alive_in_session(client.pid)
    log = dimbal(*store.command("logs", "run"), "--follow").ends().stdout
    assert log.count("train: started") == 1 and "Finished: the best is none+logistic" in log
    assert status_of(dimbal, store).items() >= {"state": "finished", "exit_code": 0}.items()


def test_a_detached_job_outlives_the_worker_that_drives_it(dimbal, disk, cluster):
    dimbal(
        *disk.submit(settings={"cluster.min_workers": 2, "cv.folds": 5}), *cluster.flags, "--detach"
    ).ends()
    pid = disk.json("run/_work/lease-1.json")["pid"]
    cluster.replace_worker(next(worker for worker in cluster.workers if worker.pid == pid))
    eventually(lambda: state(disk) == "finished")


def test_a_detached_job_is_cancelled(dimbal, disk, own_cluster):
    cluster = own_cluster(1)
    dimbal(*disk.submit(settings={"cv.folds": 30}), *cluster.flags, "--detach").ends()
    cluster.workers[0].kill()  # Dask will start the job again on the next worker.
    assert "state: dead" in dimbal(*disk.command("cancel", "run")).ends().stdout
    cluster.add_worker()
    dimbal(*disk.submit("other"), *cluster.flags).ends()
    assert status_of(dimbal, disk).items() >= {"state": "dead", "attempt": 1}.items()


def test_without_a_cluster_a_detached_job_runs_in_the_background(dimbal, disk):
    talkative = {"kind": "sklearn", "estimator": "sklearn.ensemble.GradientBoostingClassifier", "verbose": 2}
    keys = {f"models.0.{key}": value for key, value in (talkative | {"n_estimators": 200}).items()}
    assert dimbal(*disk.submit(settings=keys), "--detach").ends().stdout.strip() == (disk / "run").url
    background = psutil.Process(disk.json("run/_work/lease-1.json")["pid"])
    eventually(lambda: not alive_in_session(background.pid))
    assert state(disk) == "finished"


def test_a_background_job_that_cannot_start_says_why(dimbal, disk):
    with Lease(disk / "run/_work", resumable=True):
        dimbal(*disk.submit(), "--detach").ends(4, "being written")


def test_a_detached_failure_shows_in_the_folder(dimbal, disk, cluster):
    dimbal(*disk.submit(settings={"data.positive": 7}), *cluster.flags, "--detach")
    eventually(lambda: state(disk) == "failed")
    found = status_of(dimbal, disk)
    assert found["exit_code"] == 2 and "data.positive is 7" in found["message"]


def test_cancel_stops_a_run_and_the_same_command_resumes_it(dimbal, store, cluster):
    driver = dimbal(*store.submit(), *cluster.flags, pause_at=("validate", 1)).paused()
    assert status_of(dimbal, store).items() >= {"state": "running", "pid": driver.pid}.items()
    cancel = dimbal(*store.command("cancel", "run"))
    eventually((store / "run/_work/cancel-1").exists)
    driver.resume().ends(143, "cancelled")
    assert "state: cancelled" in cancel.ends().stdout
    dimbal(*store.submit(), *cluster.flags).ends(0, "reusing 2 finished fits")
    logged = map(json.loads, dimbal(*store.command("logs", "run"), "--json").ends().stdout.splitlines())
    ends = [event["event"] for event in logged if event["event"].startswith("job_")]
    assert ends == ["job_started", "job_failed", "job_started", "job_finished"]


def test_status_tells_a_slow_run_from_a_dead_one(dimbal, disk, cluster, monkeypatch):
    driver = dimbal(*disk.submit(), *cluster.flags, pause_at=("split", 1)).paused()
    stuck = eventually(lambda: (beat := disk.json("run/_work/lease-1.json")).get("stage") == "split" and beat)
    eventually(lambda: disk.json("run/_work/lease-1.json")["heartbeat"] > stuck["heartbeat"])
    assert state(disk) == "running"
    os.kill(driver.pid, signal.SIGSTOP)  # As if on a machine that has gone: only the silence tells.
    monkeypatch.setattr(run_state, "SILENT_SECONDS", 0.5)
    eventually(lambda: state(disk) == "dead")
    driver.kill()
    assert status_of(dimbal, disk).items() >= {"state": "dead", "stage": "split"}.items()


@pytest.mark.parametrize(
    ("send", "number"), [(os.kill, signal.SIGTERM), (os.killpg, signal.SIGINT)], ids=["sigterm", "ctrl-c"]
)
def test_a_signal_stops_a_run_and_its_workers(dimbal, disk, send, number):
    driver = dimbal(*disk.submit(), "--workers", 1, pause_at=("read", 1)).paused()
    assert len(alive_in_session(driver.pid)) > 1
    send(driver.pid, number)
    driver.ends(128 + number, f"Stopped by {number.name}")
    assert not alive_in_session(driver.pid)
    assert status_of(dimbal, disk).items() >= {"state": "interrupted", "exit_code": 128 + number}.items()


def test_a_signal_while_workers_start_waits_to_close_them(dimbal, disk):
    driver = dimbal(*disk.submit(), "--workers", 1)
    eventually(lambda: len(alive_in_session(driver.pid)) > 1)
    os.kill(driver.pid, signal.SIGTERM)
    assert not alive_in_session(driver.ends(143, "Stopped by SIGTERM").pid)


def test_a_path_without_a_run(dimbal, disk):
    for name in ("status", "logs", "cancel"):
        dimbal(*disk.command(name, "data")).ends(2, "There is no run at")
    (disk / "other/job.json").write_bytes(b"{}")
    for folder in ("other", ""):
        dimbal(*disk.command("status", folder)).ends(2, "There is no run at")
    dimbal(*disk.command("status", "data"), "--set", "output=x").ends(2, "There is no run at")
    dimbal(*disk.command("status", "data"), "--set", "data.storage=x").ends(2, "must be a table")
