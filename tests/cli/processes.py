"""`dimbal` and `dask` commands in processes of their own, forked from a server that has done the imports."""

import json
import multiprocessing
import os
import pkgutil
import signal
import threading
import time
import uuid
from contextlib import suppress

import dask
import psutil

from dimbal import events

PATIENCE = 120  # seconds

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(["tests.cli.warm"])


def eventually(ask):
    deadline = time.monotonic() + PATIENCE
    while not (answer := ask()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
    return answer


def alive_in_session(session):
    found = []
    for process in psutil.process_iter():
        with suppress(OSError, psutil.Error):
            if os.getsid(process.pid) == session and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


class Command:
    """With `pause_at=(stage, n)`, it holds still once that stage has waited on its tasks `n` times."""

    def __init__(self, folder, main, arguments, pause_at=None, env=None):
        self._output = folder / f".{uuid.uuid4().hex}"
        for stream in (1, 2):
            self._output.with_suffix(f".{stream}").touch()
        self._pipe, theirs = _forks.Pipe()
        job = main, list(map(str, arguments)), folder, self._output, env or {}, _Pause(theirs, pause_at)
        self._process = _forks.Process(target=_run, args=job)
        self._process.start()
        theirs.close()
        self.pid = self._process.pid

    @property
    def stdout(self):
        return self._output.with_suffix(".1").read_text()

    @property
    def stderr(self):
        return self._output.with_suffix(".2").read_text()

    @property
    def events(self):
        return [json.loads(line) for line in self.stderr.splitlines()]

    def paused(self):
        with suppress(EOFError):
            if self._pipe.poll(PATIENCE) and self._pipe.recv():
                return self
        raise AssertionError(f"it never reached its pause:\n{self.stderr}")

    def resume(self):
        self._pipe.send(True)
        return self

    def ends(self, exit_code=0, saying=""):
        self._process.join(PATIENCE)
        assert self._process.exitcode == exit_code, self.stderr
        assert saying in self.stderr and "Traceback" not in self.stderr, self.stderr
        return self

    def kill(self):
        if self._process.is_alive():
            os.kill(self.pid, signal.SIGKILL)
        self._process.join()


class _Pause:
    def __init__(self, pipe, at):
        self._pipe, (self._stage, self._waits) = pipe, at or (None, 0)
        self._inside = False

    def __call__(self, event):
        if event["event"] == "stage_started":
            self._inside = event["stage"] == self._stage
        elif self._inside and event["event"] in ("progress", "stage_finished"):
            self._waits -= 1
            if self._waits <= 0 or event["event"] == "stage_finished":
                self._inside, self._stage = False, None
                self._pipe.send(True)
                # Python misses a signal that comes just before a blocking read, until that read returns.
                while not self._pipe.poll(0.1):
                    pass
                self._pipe.recv()


def _end_with_the_tests():
    multiprocessing.parent_process().join()
    os._exit(1)


def _run(main, arguments, folder, output, env, pause):
    os.setsid()
    threading.Thread(target=_end_with_the_tests, daemon=True).start()
    os.chdir(folder)
    os.environ.update(env)
    for stream in (1, 2):
        os.dup2(os.open(output.with_suffix(f".{stream}"), os.O_WRONLY), stream)
    dask.config.refresh()
    with events.listening(pause):
        pkgutil.resolve_name(main)(arguments)


class Cluster:
    """`dask scheduler` and `dask worker` on loopback."""

    LOOPBACK = ("--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard")
    # Little work while idle, and logs so short that their filling up cannot pass for a leak.
    FRUGAL = (
        ("DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED", "False"),
        ("DASK_DISTRIBUTED__ADMIN__LOG_LENGTH", "10"),
        ("DASK_DISTRIBUTED__ADMIN__LOW_LEVEL_LOG_LENGTH", "10"),
        ("DASK_DISTRIBUTED__DIAGNOSTICS__COMPUTATIONS__MAX_HISTORY", "2"),
        ("DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL", "1s"),
        ("DASK_DISTRIBUTED__ADMIN__SYSTEM_MONITOR__INTERVAL", "5s"),
        ("DASK_DISTRIBUTED__WORKER__MEMORY__MONITOR_INTERVAL", "1s"),
    )

    def __init__(self, folder, n_workers=2, options=()):
        self._folder, self._options = folder, [*self.LOOPBACK, *options]
        self.start(n_workers)

    def start(self, n_workers=2):
        self.file, self.workers = self._folder / f"{uuid.uuid4().hex}.json", []
        self.flags = ["--scheduler-file", self.file]
        self.scheduler = self._start("scheduler", "--port", 0)
        self.address = eventually(self._address)
        for _ in range(n_workers):
            self.add_worker()

    def add_worker(self, *options):
        self.workers.append(self._start("worker", "--no-nanny", "--nthreads", 1, *options))

    def replace_worker(self, worker):
        worker.kill()
        self.workers.remove(worker)
        self.add_worker()

    def stop(self):
        for process in (*self.workers, self.scheduler):
            process.kill()

    def _start(self, role, *options):
        arguments = [*self._options, *self.flags, *options]
        return Command(self._folder, f"distributed.cli.dask_{role}:main", arguments, env=self.FRUGAL)

    def _address(self):
        with suppress(FileNotFoundError, ValueError):
            return json.loads(self.file.read_text())["address"]
