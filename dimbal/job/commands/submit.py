"""Running a job to its end, or finding that it has already been run."""

from __future__ import annotations

import datetime as dt
import os
from collections.abc import Mapping
from typing import Any

from dimbal import events
from dimbal.errors import GateError
from dimbal.job.config.loading import load_job
from dimbal.job.store.promotion import promote
from dimbal.job.store.result import Run
from dimbal.job.store.submission import Submission
from dimbal.report.progress import PlainLog


def run(
    job: str | os.PathLike[str] | Mapping[str, Any],
    *,
    output: str | os.PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    date: dt.date | str | None = None,
    quiet: bool = False,
) -> Run:
    """Run a job file, or a dict with its keys, on the current Dask client if there is one.

    `settings` overrides keys as `--set` does: `{"cv.folds": 3}`. A failed gate raises `GateError`.
    """
    from dimbal.engine.backends import ambient_backend

    changes = {**(settings or {}), **({"output.path": os.fspath(output)} if output else {})}
    loaded = load_job(job, changes, dt.date.fromisoformat(str(date)) if date else None)
    named = loaded.cluster.scheduler or loaded.cluster.scheduler_file or loaded.cluster.cluster_class
    with events.listening(*([] if quiet else [PlainLog()])):
        finished = submit(
            Submission.of(loaded), None if named else getattr(ambient_backend(), "client", None)
        )
    check_gate(finished)
    return finished


def is_finished(submission: Submission) -> bool:
    """If not, everything that can be checked without a cluster has been."""
    submission.folder.check_free_for(submission.claim)
    if submission.folder.manifest():
        return True
    from dimbal.selection.candidates import candidates_of

    candidates_of(submission.job.samplers, submission.job.models)
    return False


def submit(submission: Submission, client: Any = None) -> Run:
    folder = submission.folder
    if is_finished(submission):
        events.emit("already_finished", folder=str(folder.root))
    else:
        from dimbal.job.stages.driver import drive

        drive(submission, client)
    finished = Run(folder.root.url, folder.root.options)
    # After the manifest, and on every repeat: a crash between the two is mended by the same command.
    if (gate := finished.manifest["gate"]) and gate["passed"]:
        promote(folder, finished.manifest)
    return finished


def check_gate(finished: Run) -> None:
    if (gate := finished.manifest["gate"]) and not gate["passed"]:
        reasons = "; ".join(check["message"] for check in gate["checks"] if not check["passed"])
        raise GateError(f"The gate failed, so {finished.path} is not promoted: {reasons}.")
