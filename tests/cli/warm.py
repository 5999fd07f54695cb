"""Imported once by the fork server, so that each process starts with its libraries and kernels loaded."""

import gc
import tempfile

import distributed.cli.dask_scheduler
import distributed.cli.dask_worker
import distributed.dashboard.scheduler  # noqa: F401
import s3fs  # noqa: F401

import dimbal.cli
import dimbal.job.commands.predict
import dimbal.job.commands.resample
import dimbal.job.stages.driver
import dimbal.report.terminal  # noqa: F401
from dimbal.engine import run
from dimbal.engine.backends import Threads
from dimbal.job.config.loading import load_job
from dimbal.job.stages.planning import experiment_of
from dimbal.job.store.checkpoints import StoredFits
from dimbal.selection.compare import compare
from dimbal.storage import Location
from tests.cli.jobs import THOROUGH, Store


async def rehearse(store):
    job = load_job({}, THOROUGH | {"data.path": (store / "data").url, "data.target": "fraud"})
    experiment = await experiment_of(job, store / "scratch")
    await compare(experiment, StoredFits(store / "fits", experiment.dataset.layout))


with tempfile.TemporaryDirectory() as folder:
    run(rehearse(Store(Location(folder)).filled()), Threads(parallel=False))
gc.freeze()  # Or each process's first collection would copy every page.
