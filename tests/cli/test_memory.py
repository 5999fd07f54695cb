import gc

import numpy as np
import psutil
from distributed import Client

from dimbal import run
from tests.cli.jobs import QUICK
from tests.cli.processes import eventually


def footprint():
    gc.collect()
    return len(gc.get_objects()), psutil.Process().memory_info().rss


def test_twenty_jobs_leave_memory_flat(own_cluster, disk):
    job = QUICK | {"data.path": (disk / "data").url, "data.target": "fraud"}
    footprints = []
    with Client(own_cluster().address) as client:
        client.wait_for_workers(2)
        for seed in range(20):
            run({}, output=(disk / f"run-{seed}").url, settings=job | {"seed": seed}, quiet=True)
            eventually(lambda: not client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)))
            footprints.append([client.run_on_scheduler(footprint), *client.run(footprint).values()])
        eventually(lambda: not any(client.run(lambda dask_worker: len(dask_worker.data)).values()))
    # The median over jobs leaves out what each process loads once.
    objects, memory = np.median(np.diff(footprints, axis=0), axis=0).T
    assert objects.max() < 150 and memory.max() < 200_000, footprints
