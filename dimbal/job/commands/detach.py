"""Leaving a job to run on after this process has gone."""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
import time
import uuid
from collections.abc import Callable
from contextlib import ExitStack, suppress

from dimbal.errors import DimbalError, UnavailableError
from dimbal.job.commands.submit import submit
from dimbal.job.store.lease import cancel_file, latest_attempt
from dimbal.job.store.submission import Submission
from dimbal.storage import draft_name


def detach(submission: Submission) -> None:
    """Returns once the run has its folder. From then on the folder tells how it goes."""
    before = _attempts(submission)
    (_on_cluster if submission.job.cluster.is_external else _in_background)(submission, before)


def _on_cluster(submission: Submission, before: int) -> None:
    from distributed import fire_and_forget

    from dimbal.cluster.connect import connected
    from dimbal.cluster.health import supervised

    # The run folder may not exist yet, and a worker must not make one on a disk that nobody else sees.
    marker = submission.folder.root / draft_name()
    options, needed = submission.job.cluster, [submission.first_file, marker]
    with connected(options) as client, ExitStack() as stack:
        marker.write_bytes(b"", durable=False)
        try:
            stack.enter_context(supervised(client, options, needed))
        finally:
            marker.remove()
        future = client.submit(_as_task, submission, before, key=f"dimbal-driver-{uuid.uuid4().hex}")
        fire_and_forget(future)
        _await_start(submission, before, future.done)
        if future.done() and (failure := future.result()):
            raise failure


def _as_task(submission: Submission, before: int) -> DimbalError | None:
    """Dask runs this again if its worker dies, even after it has finished. The run folder makes that safe."""
    from distributed import get_client, secede

    secede()
    try:
        attempt = _attempts(submission)
        if attempt == before or not cancel_file(submission.folder.work, attempt).exists():
            submit(submission, get_client())
    except DimbalError as failure:
        return failure
    return None


def _in_background(submission: Submission, before: int) -> None:
    """A cluster that dimbal starts lives as long as its process, so that process is left running."""
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    assert process.stdin and process.stdout
    with process.stdin:  # A pipe keeps the job's credentials off the disk and the command line.
        pickle.dump(submission, process.stdin)
    _await_start(submission, before, lambda: process.poll() is not None)
    if process.poll():
        error = DimbalError(process.stdout.read().decode() or "The background process ended at its start.")
        error.exit_code = process.returncode
        raise error


def _await_start(submission: Submission, before: int, has_ended: Callable[[], bool]) -> None:
    folder, deadline = submission.folder, time.monotonic() + submission.job.cluster.wait
    while not has_ended():
        if _attempts(submission) > before and (folder.root / "job.json").exists():
            return
        if time.monotonic() > deadline:
            raise UnavailableError(
                f"The detached run has not appeared in {folder.root}. Check that workers are free, and that "
                "they see that folder."
            )
        time.sleep(0.2)


def _attempts(submission: Submission) -> int:
    return (latest_attempt(submission.folder.work) or {}).get("attempt", 0)


if __name__ == "__main__":
    from dimbal.interrupts import stopping_on_signals

    # The pipe loses its reader once the run has started, and a library that printed to it would fail.
    to_parent = os.dup(1)
    os.dup2(2, 1)
    try:
        with stopping_on_signals():
            submit(pickle.load(sys.stdin.buffer))
    except DimbalError as failure:
        with suppress(BrokenPipeError):  # Only a failure at the very start still has a reader.
            os.write(to_parent, str(failure).encode())
        sys.exit(failure.exit_code)
