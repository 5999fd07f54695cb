import os
import time

import dask
import numpy as np
import pytest
import xgboost
from distributed import Client, LocalCluster

from dimbal.engine import run
from dimbal.engine.backends import Cluster
from dimbal.errors import UnavailableError
from dimbal.events import listening
from dimbal.models.collective import on_every_worker
from tests.tables import table_of


def on_workers(client, *arguments, **options):
    async def algorithm():
        return on_every_worker("train", *arguments, **options)

    return run(algorithm(), Cluster(client))


def test_gives_up_when_too_few_workers_are_left(client):
    with pytest.raises(UnavailableError, match="needs 3 workers to hold its rows, and 2 are left"):
        on_workers(client, 3, len, [], patience=0)


def test_starts_again_when_a_worker_dies_in_training(tmp_path):
    """First the worker that hosts the tracker dies, and then the other."""

    def count_or_die(blocks, threads):
        if xgboost.collective.get_rank() == (deaths := len(list(tmp_path.iterdir()))):
            time.sleep(0.3)  # The other worker is now waiting for this one.
            (tmp_path / str(deaths)).touch()
            os._exit(1)
        counts = np.array([sum(map(len, blocks)), threads])
        return xgboost.collective.allreduce(counts, xgboost.collective.Op.SUM).tolist()

    events, blocks = [], table_of(np.zeros((100, 1)), np.zeros(100), block_rows=30).blocks
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with (
        dask.config.set({"distributed.deploy.lost-worker-timeout": "5m"}),  # or a slow restart is abandoned
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
        listening(events.append),
    ):
        assert on_workers(client, 2, count_or_die, blocks) == [100, 2]
    assert ["worker was lost" in event["message"] for event in events] == [True, True]
