"""`dimbal submit --detach`: starts a job that keeps running after this process exits."""

import json
import os
import pickle
import subprocess
import sys
import time
import uuid
from collections.abc import Callable
from contextlib import ExitStack, suppress

from dimbal import events
from dimbal.errors import DimbalError, UnavailableError
from dimbal.job.commands.submit import submit
from dimbal.job.store.lease import cancel_file, latest_attempt
from dimbal.job.store.submission import Submission
from dimbal.storage import draft_name


def detach(submission: Submission) -> None:
    """Returns once the run has claimed its folder, from which `dimbal status` can follow it."""
    start = _start_on_cluster if submission.job.cluster.is_external else _start_in_background
    start(submission)


def _start_on_cluster(submission: Submission) -> None:
    from distributed import fire_and_forget

    from dimbal.cluster.connect import connected
    from dimbal.cluster.health import supervised
    from dimbal.job.stages.driver import announced

    n_earlier = _count_attempts(submission)
    # Check that the workers see the run folder. Otherwise one would create it on its local disk.
    marker = submission.folder.root / draft_name()
    options, needed = submission.job.cluster, [submission.first_file, marker]
    with connected(options) as client, ExitStack() as stack:
        marker.write_bytes(b"", durable=False)
        try:
            with announced(submission, client, attempt=None):
                stack.enter_context(supervised(client, options, needed))
        finally:
            marker.remove()
        key = f"dimbal-driver-{uuid.uuid4().hex}"
        future = client.submit(_submit_on_worker, submission, n_earlier, key=key)
        fire_and_forget(future)
        _await_start(submission, n_earlier, future.done)
        if future.done() and (failure := future.result()):
            raise failure


def _submit_on_worker(submission: Submission, n_earlier: int) -> DimbalError | None:
    """Dask repeats this task if its worker dies, even after it ends. A repeat resumes, or does nothing."""
    from distributed import get_client, secede

    secede()
    try:
        attempt = _count_attempts(submission)
        if attempt == n_earlier or not cancel_file(submission.folder.work, attempt).exists():
            submit(submission, get_client())
    except DimbalError as failure:
        return failure
    return None


def _start_in_background(submission: Submission) -> None:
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
    with process.stdout:
        first = json.loads(process.stdout.readline() or "{}")
    if first.get("event") == "job_started":
        events.emit(first.pop("event"), **first)
    elif process.wait():
        error = DimbalError(first.get("message", "The background process failed to start."))
        error.exit_code = process.returncode
        raise error


def _await_start(submission: Submission, n_earlier: int, has_ended: Callable[[], bool]) -> None:
    folder, deadline = submission.folder, time.monotonic() + submission.job.cluster.wait
    while not has_ended():
        if _count_attempts(submission) > n_earlier and (folder.root / "job.json").exists():
            return
        if time.monotonic() > deadline:
            raise UnavailableError(
                f"The detached run has not appeared in {folder.root}. Check that workers are free, and that "
                "they see that folder."
            )
        time.sleep(0.2)


def _count_attempts(submission: Submission) -> int:
    return (latest_attempt(submission.folder.work) or {}).get("attempt", 0)


if __name__ == "__main__":
    from dimbal.interrupts import stopping_on_signals

    # The parent stops reading once the run has started, so libraries must not print to its pipe.
    to_parent = os.dup(1)
    os.dup2(2, 1)

    def tell_parent(event: events.Event) -> None:
        if event["event"] in ("job_started", "error"):
            with suppress(BrokenPipeError):  # The parent reads only the first.
                os.write(to_parent, f"{json.dumps(event)}\n".encode())

    try:
        with stopping_on_signals(), events.listening(tell_parent):
            submit(pickle.load(sys.stdin.buffer))
    except DimbalError as failure:
        tell_parent({"event": "error", "message": str(failure)})
        sys.exit(failure.exit_code)
