"""Imported once by the fork server, so that each process starts with its libraries and kernels loaded."""

import gc
import tempfile

import distributed.cli.dask_scheduler
import distributed.cli.dask_worker
import distributed.dashboard.scheduler  # noqa: F401
import s3fs  # noqa: F401

import dimbal.cli
import dimbal.job.driver
import dimbal.job.predict
import dimbal.job.resample
import dimbal.report.terminal  # noqa: F401
from dimbal.job.checkpoints import StoredFits
from dimbal.job.loading import load_job
from dimbal.job.setup import experiment_of
from dimbal.selection.compare import compare
from dimbal.storage import Location
from dimbal.table.backends import Threads
from dimbal.table.rounds import run
from tests.operations.jobs import THOROUGH, Store


async def rehearse(store):
    job = load_job({}, THOROUGH | {"data.path": (store / "data").url, "data.target": "fraud"})
    experiment = await experiment_of(job, store / "scratch")
    await compare(experiment, StoredFits(store / "fits", experiment.dataset.layout))


with tempfile.TemporaryDirectory() as folder:
    run(rehearse(Store(Location(folder)).filled()), Threads(parallel=False))
gc.freeze()  # Or each process's first collection would copy every page.
