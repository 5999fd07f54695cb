"""Nothing is lost, and nothing is half written."""

import errno
import os
import signal
import time

import pytest

from dimbal import UnavailableError, run
from dimbal.job.store import lease
from dimbal.job.store.lease import Lease
from tests.cli.jobs import QUICK, transactions


def test_a_finished_run_never_changes(dimbal, store, cluster):
    first = dimbal(*store.submit(), *cluster.flags).ends()
    finished = (store / "run").stamps()
    assert not any(name.startswith("_work") for name in finished)
    again = dimbal(*store.submit(settings={"cluster.class": "never.Needed"})).ends(0, "Already finished")
    assert again.stdout == first.stdout
    dimbal(*store.submit(settings={"seed": 1})).ends(2, "a different job")
    store.filled(rows_per_file=400)
    dimbal(*store.submit()).ends(2, "this job on different data")
    assert (store / "run").stamps() == finished


def test_a_folder_with_other_files_is_refused(dimbal, store):
    (store / "run/metrics.json").write_bytes(b"mine")
    dimbal(*store.submit()).ends(2, "not a dimbal run")
    assert [file.read_bytes() for file in (store / "run").files()] == [b"mine"]


def test_two_submits_cannot_interleave(dimbal, store, cluster):
    first = dimbal(*store.submit(), *cluster.flags, pause_at=("split", 1)).paused()
    rivals = [dimbal(*store.submit(settings={"seed": seed}), *cluster.flags) for seed in (0, 1)]
    for rival in rivals:
        rival.ends(4, f"being written by process {first.pid}")
    first.resume().ends()
    assert store.json("run/job.json")["job"]["seed"] == 0
    assert (store / "run/log.jsonl").read_bytes().count(b"job_started") == 1


def test_a_writer_that_fell_silent_is_replaced_and_then_stops(store, monkeypatch):
    monkeypatch.setattr(lease, "BEAT_SECONDS", 3600)
    with Lease(store / "work", resumable=True) as silent:
        time.sleep(0.1)  # Its heart is now asleep.
        monkeypatch.setattr(lease, "BEAT_SECONDS", 0.05)
        monkeypatch.setattr(lease, "SILENT_SECONDS", 0.3)
        with Lease(store / "work", resumable=True) as heir:
            heir.confirm()
            with pytest.raises(UnavailableError, match="taken over"):
                silent.confirm()


@pytest.mark.parametrize(("stage", "part"), [("read", 1), ("validate", 2)], ids=["replaced", "added"])
def test_input_that_changes_fails_the_run_and_the_next_starts_afresh(dimbal, store, cluster, stage, part):
    driver = dimbal(*store.submit(), *cluster.flags, pause_at=(stage, 2)).paused()
    (store / f"data/part-{part}.parquet").write_parquet(transactions(300, 500 * part))
    (store / "run/notes.txt").write_bytes(b"mine")
    driver.resume().ends(3, "changed during the run")
    assert not (store / "run/manifest.json").exists()
    assert "Resuming" not in dimbal(*store.submit(), *cluster.flags).ends().stderr
    assert store.json("run/metrics.json")["data"]["rows"] == 500 * part + 300
    assert (store / "run/notes.txt").read_bytes() == b"mine"


def test_a_full_disk_fails_the_run_and_the_next_resumes(disk, monkeypatch, capsys):
    def full_once_fits_are_saved(descriptor):
        if (disk / "run/predictions").exists():
            raise OSError(errno.ENOSPC, "No space left on device")

    job = QUICK | {"data.path": (disk / "data").url, "data.target": "fraud", "cluster.threads": 1}
    with monkeypatch.context() as patch, pytest.raises(UnavailableError, match="Free some space"):
        patch.setattr(os, "fsync", full_once_fits_are_saved)
        run({}, output=(disk / "run").url, settings=job)
    assert not (disk / "run/manifest.json").exists()
    run({}, output=(disk / "run").url, settings=job)
    assert "reusing 2 finished fits" in capsys.readouterr().err


def test_storage_that_goes_away_fails_the_run(dimbal, disk, bucket, cluster):
    keys = {"output.path": (bucket / "run").url}
    driver = dimbal(*disk.submit(settings=keys), *bucket.flags, *cluster.flags, pause_at=("train", 1))
    driver.paused()
    os.kill(driver.pid, signal.SIGSTOP)
    bucket.root.fs.rm(bucket.root.path, recursive=True)
    os.kill(driver.pid, signal.SIGCONT)
    assert "Error: " in driver.resume().ends(4).stderr
