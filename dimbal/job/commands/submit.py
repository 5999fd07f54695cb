"""Running a job to its end, or finding that it has already been run."""

from __future__ import annotations

import datetime as dt
import os
from collections.abc import Mapping
from typing import Any

from dimbal import events
from dimbal.errors import GateError
from dimbal.job.config.keys import Job
from dimbal.job.config.loading import load_job
from dimbal.job.store.promotion import promote
from dimbal.job.store.result import Run
from dimbal.job.store.reuse import reusing
from dimbal.job.store.submission import Submission
from dimbal.report import run_state
from dimbal.report.progress import PlainLog


def run(
    job: str | os.PathLike[str] | Mapping[str, Any],
    *,
    output: str | os.PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    date: dt.date | str | None = None,
    reuse: Run | str | os.PathLike[str] | None = None,
    quiet: bool = False,
) -> Run:
    """Run a job, as ``dimbal submit`` does.

    It uses the cluster that the job names, or else the current Dask client if there is one. An interrupted
    job resumes, and a finished one is not run again.

    Parameters
    ----------
    job : path or dict
        A job file, or a dict with the same keys.
    output : path or None, default=None
        The run folder. None uses the job's ``output.path``.
    settings : dict or None, default=None
        Keys to override, as ``--set`` does: ``{"cv.folds": 3}``.
    date : date, str or None, default=None
        What ``{date}`` in the job stands for. None is today in UTC.
    reuse : Run, path or None, default=None
        A finished run whose fits need not be made again, as with ``--reuse``. ``"latest"`` looks among the
        runs beside `output`. If the data, split, preparation, seed or dimbal's version differ, a warning
        says so, and every candidate is fitted.
    quiet : bool, default=False
        Whether to leave out the progress lines. Warnings are printed all the same.

    Returns
    -------
    Run
        The finished run.

    Raises
    ------
    GateError
        If the job has a gate and the best model fails it.

    Examples
    --------
    >>> import dimbal
    >>> from sklearn.datasets import load_breast_cancer
    >>> rows = load_breast_cancer(as_frame=True).frame
    >>> rows.to_parquet("rows.parquet")
    >>> job = {
    ...     "data": {"path": "rows.parquet", "target": "target"},
    ...     "samplers": [{"kind": "none"}, {"kind": "smote"}],
    ...     "models": [{"kind": "logistic"}],
    ... }
    >>> run = dimbal.run(job, output="runs/first", settings={"cv.folds": 3}, quiet=True)
    >>> len(run.comparison())
    2
    >>> job["samplers"].append({"kind": "class_weight"})
    >>> wider = dimbal.run(job, output="runs/second", settings={"cv.folds": 3}, reuse=run, quiet=True)
    >>> len(wider.comparison())
    3
    """
    from dimbal.engine.backends import ambient_backend

    changes = {**(settings or {}), **({"output.path": os.fspath(output)} if output else {})}
    loaded = load_job(job, changes, dt.date.fromisoformat(str(date)) if date else None)
    named = loaded.cluster.scheduler or loaded.cluster.scheduler_file or loaded.cluster.cluster_class
    log = PlainLog()
    with events.listening(lambda event: log(event) if event["event"] == "warning" or not quiet else None):
        client = None if named else getattr(ambient_backend(), "client", None)
        finished = submit(submission_of(loaded, reuse.path if isinstance(reuse, Run) else reuse), client)
    check_gate(finished)
    return finished


def submission_of(job: Job, reuse: str | os.PathLike[str] | None) -> Submission:
    submission = Submission.of(job)
    return reusing(submission, os.fspath(reuse)) if reuse and not is_finished(submission) else submission


def is_finished(submission: Submission) -> bool:
    """Whether the run exists. If it does not, the job is checked as far as it can be without a cluster."""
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
    # After the manifest, and on every repeat: a crash between the two is repaired by the same command.
    if (gate := finished.manifest["gate"]) and gate["passed"]:
        promote(folder, finished.manifest)
    return finished


def check_gate(finished: Run) -> None:
    state = run_state.finished(finished.verdict, finished.manifest["gate"])
    if state["gate"] == "failed":
        raise GateError(f"The gate failed, so {finished.path} is not promoted: {state['gate_reason']}.")
