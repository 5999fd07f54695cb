"""One attempt at a run: claim the folder, do the work on a cluster, write the manifest last."""

import datetime as dt
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from dimbal import events
from dimbal.cluster.connect import connected
from dimbal.cluster.dashboard import reporting_to_dashboard
from dimbal.cluster.health import supervised
from dimbal.engine import run, together
from dimbal.formats import FORMAT_VERSION, write_json
from dimbal.job.stages.gate import judge_gate
from dimbal.job.stages.planning import check_sentinels, experiment_of
from dimbal.job.stages.publish import diagnostics_of, metrics_of, publish_balanced
from dimbal.job.stages.publish_best import publish_best
from dimbal.job.stages.refit import publish_refit
from dimbal.job.store.checkpoints import StoredFits, archive_fits
from dimbal.job.store.journal import Journal
from dimbal.job.store.lease import Lease
from dimbal.job.store.promotion import check_still_exists, promoted_run
from dimbal.job.store.submission import Submission, check_unchanged
from dimbal.job.store.versions import versions_of
from dimbal.report.page import render_report
from dimbal.report.run_state import stopped_by
from dimbal.selection.compare import compare
from dimbal.selection.search_time import announce_search_time

STAGES = ("read", "split", "prepare", "resample", "train", "validate", "evaluate", "publish")
STAGES_WITH_HISTORY = ("read", "history", *STAGES[1:])


def drive(submission: Submission, client: Any = None) -> None:
    folder = submission.folder
    with Lease(folder.work, resumable=True) as lease:
        folder.check_free_for(submission.claim)
        if folder.manifest():  # Another attempt has finished since the caller checked.
            return
        folder.start_attempt(submission.claim, submission.job.public())
        journal = Journal(folder.root / "log.jsonl")
        lease.on_heartbeat = journal.flush
        with events.listening(journal, partial(_record_for_status, lease)):
            _attempt(submission, client, lease, journal)


@contextmanager
def announced(submission: Submission, client: Any, attempt: int | None) -> Iterator[None]:
    """Give the job a card on the dashboard, and say where. `attempt` is None until it holds its folder."""
    job, folder = submission.job, str(submission.folder.root)
    stages = STAGES_WITH_HISTORY if job.history else STAGES
    with reporting_to_dashboard(client, job.cluster.timeout) as link:
        events.emit(
            "job_started", name=job.name, folder=folder, attempt=attempt, dashboard=link, stages=stages
        )
        yield


def _attempt(submission: Submission, client: Any, lease: Lease, journal: Journal) -> None:
    job, root = submission.job, submission.folder.root
    with ExitStack() as stack:
        try:
            client = stack.enter_context(connected(job.cluster, submission.input_bytes, client))
            needed = [submission.first_file, root / "job.json"]
            stack.enter_context(announced(submission, client, lease.record["attempt"]))
            with supervised(client, job.cluster, needed, lease.check) as backend:
                metrics, diagnostics, facts = run(_work(submission, lease), backend)
            _finish(submission, metrics, diagnostics, facts, lease, journal)
        except BaseException as error:
            events.emit("job_failed", **stopped_by(error))
            raise


async def _work(submission: Submission, lease: Lease) -> tuple[dict[str, Any], ...]:
    """The metrics, the diagnostics, and facts for the manifest."""
    job, folder = submission.job, submission.folder
    promoted = promoted_run(folder.root.parent) if job.gate else None
    if promoted and job.gate and job.gate.max_drop is not None:
        check_still_exists(promoted)
    # History features outlive an attempt, and only this job on this input may use them again.
    experiment = await experiment_of(job, folder.work / "scratch" / submission.claim.fingerprint)
    check_unchanged(job.data, submission.input_fingerprint)  # Fits are saved under this fingerprint.
    await announce_search_time(experiment)
    earlier = submission.reused.kept_fits if submission.reused else None
    checkpoints = StoredFits(folder.fits, experiment.dataset.layout, earlier)
    work: list[Any] = [check_sentinels(experiment), compare(experiment, checkpoints)]
    _, (outcomes, best) = await together(work)
    with events.stage("publish"):
        lease.confirm()
        work = [
            metrics_of(experiment, job.evaluate, outcomes, best),
            diagnostics_of(experiment, outcomes, best),
            publish_best(folder.root, job, experiment, best),
        ]
        metrics, diagnostics, _ = await together(work)
        if job.output.balanced:
            await publish_balanced(folder.root, experiment, outcomes)
        archive_fits(folder.fits, folder.kept_fits, job.output.fits_limit)
        gate = await judge_gate(job, experiment, best, promoted) if job.gate else None
    if job.output.refit and gate and not gate["passed"]:
        events.note("The gate failed, so the model is not refitted: model/ holds the one that was tested.")
    elif job.output.refit:
        await publish_refit(folder, job, experiment, best, metrics, diagnostics)
    return metrics, diagnostics, {"versions": versions_of(best.candidate.model.built), "gate": gate}


def _finish(
    submission: Submission,
    metrics: dict[str, Any],
    diagnostics: dict[str, Any],
    facts: dict[str, Any],
    lease: Lease,
    journal: Journal,
) -> None:
    root = submission.folder.root
    check_unchanged(submission.job.data, submission.input_fingerprint)
    lease.confirm()
    manifest = {
        "format_version": FORMAT_VERSION,
        "fingerprint": submission.claim.fingerprint,
        "input_fingerprint": submission.input_fingerprint,
        "job": submission.job.public(),
        "stage_seconds": {stage: round(seconds, 3) for stage, seconds in journal.stage_seconds.items()},
        "finished": dt.datetime.now(dt.UTC).isoformat(timespec="microseconds"),
        **facts,
    }
    if submission.snapshot:
        manifest["snapshot"] = submission.snapshot
    if submission.reused:
        manifest["reused"] = str(submission.reused.root)
    metrics["notes"] = journal.notes
    write_json(root / "metrics.json", metrics)
    write_json(root / "diagnostics.json", diagnostics, indent=None)
    (root / "report.html").write_bytes(render_report(metrics, diagnostics, manifest).encode())
    events.emit("job_finished", best=metrics["best"], verdict=metrics["verdict"], gate=facts["gate"])
    journal.flush()
    lease.confirm()
    submission.folder.finish(manifest)


def _record_for_status(lease: Lease, event: events.Event) -> None:
    """Put the current stage and the dashboard's link in the heartbeat, for `dimbal status`."""
    if event["event"] == "stage_started":
        lease.record["stage"] = event["stage"]
    elif event["event"] == "job_started":
        lease.record["dashboard"] = event["dashboard"]
