"""What dimbal assumes about `distributed` beyond its docs. A failure means that a new release changed it.

The dashboard's part is in tests/cluster/test_dashboard.py.
"""

import subprocess
import sys
import time
from contextlib import contextmanager

from distributed import Client, Event, LocalCluster
from distributed.system import MEMORY_LIMIT

from dimbal.engine import compute, run, task
from dimbal.engine.backends import Cluster
from dimbal.engine.distributed_internals import forget_finished_groups, in_shared_span, memory_restarts


@contextmanager
def one_worker(**options):
    where = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    options |= {"n_workers": 1, "threads_per_worker": 1, "scheduler_kwargs": {"dashboard": False}}
    with LocalCluster(**where, **options) as cluster, Client(cluster) as client:
        yield Cluster(client)


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


def status(cluster):
    [worker] = cluster.workers().values()
    return worker


def test_the_memory_limit_is_dasks_and_is_found_without_importing_distributed():
    script = (
        "import sys; from dimbal.engine.distributed_internals import process_memory;"
        "print(process_memory(), 'distributed' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == [
        str(MEMORY_LIMIT),
        "False",
    ]


def test_a_workers_status_follows_its_tasks():
    with one_worker(processes=False, memory_limit=0) as cluster:
        idle = status(cluster)
        assert (idle.threads, idle.memory_limit) == (1, MEMORY_LIMIT)
        assert not (idle.is_paused or idle.is_executing or idle.has_waiting_tasks)
        release = Event()
        futures = [cluster.client.submit(release.wait, pure=False) for _ in range(2)]
        try:
            wait_for(lambda: status(cluster).is_executing and status(cluster).has_waiting_tasks)
            assert status(cluster).activity != idle.activity
        finally:
            release.set()
        cluster.client.gather(futures)


def test_a_worker_over_its_limit_is_seen_to_spill_and_pause():
    with one_worker(processes=False, memory_limit=10**6) as cluster:
        wait_for(lambda: status(cluster).is_paused)
        before = status(cluster)
        assert before.memory > before.memory_limit == 10**6
        cluster.client.run(lambda dask_worker: dask_worker.data.update(large=bytes(10**6)))
        wait_for(lambda: status(cluster).activity != before.activity)


def test_a_restart_for_lack_of_memory_is_reported_with_its_size():
    def hog():
        import time

        held = b"x" * 5 * 10**8
        time.sleep(60)
        return len(held)

    with one_worker(memory_limit=4 * 10**8) as cluster:
        future = cluster.client.submit(hog)
        restarts = wait_for(lambda: cluster.ask(lambda: memory_restarts(cluster.client)))
        future.cancel()
    assert 3 * 10**8 < min(restarts.values()) < 10**9


def test_jobs_share_one_span_that_does_not_grow():
    def sizes(dask_scheduler):
        return [len(span.groups) for span in dask_scheduler.extensions["spans"].spans.values()]

    with one_worker(processes=False) as cluster:
        client = cluster.client
        for _ in range(10):
            with in_shared_span():
                run(compute(task("test", int)), cluster)
        wait_for(lambda: not any(client.has_what().values()))
        [before] = client.run_on_scheduler(sizes)
        client.run_on_scheduler(forget_finished_groups)
        [after] = client.run_on_scheduler(sizes)
    assert before >= 10 and 1 <= after <= 2
