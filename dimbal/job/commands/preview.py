"""The commands that inspect the data without training: `dimbal submit --dry-run` and `dimbal init`."""

import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from dimbal.cluster.health import working_on
from dimbal.engine import capacity, run
from dimbal.engine.backends import Backend
from dimbal.job.commands.job_template import job_file
from dimbal.job.commands.starter import choose_job, reading_job
from dimbal.job.config.keys import Job
from dimbal.job.config.settings import Settings
from dimbal.job.stages.planning import check_sentinels, experiment_of
from dimbal.job.stages.reading import describe
from dimbal.job.store.folder import remove_tree
from dimbal.job.store.submission import Submission, size_and_first_file
from dimbal.selection.fitting import counts_by_label
from dimbal.selection.memory import memory_needed, rows_gathered
from dimbal.selection.search_time import announce_search_time
from dimbal.storage import Location


def plan(submission: Submission) -> dict[str, Any]:
    """What the job would do. It makes every check that a real run makes before the first fit."""

    async def work(scratch: Location) -> dict[str, Any]:
        experiment = await experiment_of(submission.job, scratch)
        await check_sentinels(experiment)
        return describe(experiment.dataset, experiment.recipe) | {
            "train": counts_by_label(experiment.final.train),
            "test": counts_by_label(experiment.final.held_out),
            "method": submission.job.method,
            "folds": len(experiment.folds),
            "model_inputs": experiment.design.width,
            "candidates": {
                one.name: int(experiment.resampled_counts(one, experiment.final).sum())
                for one in experiment.candidates
            },
            "distances": experiment.distances_needed(),
            "search_seconds": await announce_search_time(experiment),
            "on_one_worker": {
                one.sampler.name: rows
                for one in experiment.candidates
                if (rows := rows_gathered(experiment, one))
            },
            "memory_needed": max(memory_needed(experiment, one) for one in experiment.candidates),
            "worker_memory": capacity().worker_memory,
            "folder": str(submission.folder.root),
        }

    with _backend_and_scratch(submission.job) as (backend, scratch):
        return run(work(scratch), backend)


def initial_job_file(settings: Settings) -> str:
    """A commented job file that runs as it stands."""
    with _backend_and_scratch(reading_job(settings)) as (backend, scratch):
        return job_file(run(choose_job(settings, scratch), backend))


@contextmanager
def _backend_and_scratch(job: Job) -> Iterator[tuple[Backend, Location]]:
    options, (n_bytes, first_file) = job.cluster, size_and_first_file(job.data.listing())
    with tempfile.TemporaryDirectory() as local, working_on(options, n_bytes, [first_file]) as backend:
        scratch = Location(local)
        if options.is_external or options.cluster_class:  # Such workers cannot see this machine's files.
            scratch = Submission.of(job).folder.root.parent / f".{uuid.uuid4().hex}"
        try:
            yield backend, scratch
        finally:
            remove_tree(scratch)
