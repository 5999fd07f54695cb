"""A client on the cluster that the job names, or on one started for it."""

import json
import logging
import pkgutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import dask
from dask.system import CPU_COUNT
from distributed import Client, LocalCluster, Security
from distributed.system import MEMORY_LIMIT

from dimbal import events, interrupts
from dimbal.cluster.dashboard_plugin import DashboardOnFirstVisit
from dimbal.cluster.options import ClusterOptions, local_processes
from dimbal.engine.memory import AT_REST, check_smallest_limit
from dimbal.errors import JobError, UnavailableError
from dimbal.storage import redact, without_secrets

_SECONDS_TO_CLOSE = 5
_LOCAL_SETTINGS = {
    "distributed.worker.profile.enabled": False,
    "distributed.scheduler.allowed-failures": 10,
    "distributed.admin.large-graph-warning-threshold": "1GB",  # A forest goes to the workers in a graph.
    "distributed.deploy.lost-worker-timeout": "5m",  # Dask abandons a worker that takes 15 s to restart.
    # Dask's default hands every freed block back to the system, and each pass then takes twice as long.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 2**27,
    "distributed.nanny.pre-spawn-environ.MALLOC_MMAP_THRESHOLD_": 2**25,
}


@contextmanager
def connected(options: ClusterOptions, input_bytes: float = 0, client: Any = None) -> Iterator[Any]:
    """Yield a client, and stop whatever was started for it. A `client` that is passed in is left open."""
    with ExitStack() as stack:
        yield client or _client(options, input_bytes, stack)


def _client(options: ClusterOptions, input_bytes: float, stack: ExitStack) -> Any:
    if options.is_external:
        return _external_client(options, stack)
    if options.tls:
        raise JobError("cluster.tls is for a running scheduler. Name one, or remove cluster.tls.")
    with interrupts.stopping_afterwards():
        if options.cluster_class:
            return _named_cluster_client(options, stack)
        return _new_client(_local_cluster(options, input_bytes, stack), options, stack)


def _new_client(cluster: Any, options: ClusterOptions, stack: ExitStack, security: Any = None) -> Any:
    client = Client(cluster, set_as_default=False, timeout=options.timeout, name="dimbal", security=security)
    stack.callback(_close, client)
    return client


def _close(client: Any) -> None:
    with suppress(TimeoutError):  # Otherwise this would hide the error about a silent scheduler.
        client.close(timeout=_SECONDS_TO_CLOSE)


def _external_client(options: ClusterOptions, stack: ExitStack) -> Any:
    address = options.scheduler or dask.config.get("scheduler-address", None)
    where = options.scheduler_file or address
    try:
        if options.scheduler_file:
            address = _address_in(options.scheduler_file, options.timeout)
        security = options.tls and Security(
            tls_ca_file=options.tls.ca_file,
            tls_client_cert=options.tls.cert,
            tls_client_key=options.tls.key,
            require_encryption=True,
        )
        return _new_client(address, options, stack, security)
    except (OSError, RuntimeError) as error:
        message = f"Cannot reach a Dask scheduler at {where}: {error}. Check that it runs, and cluster.tls."
        raise UnavailableError(redact(message)) from None
    except (ValueError, TypeError) as error:
        expected = "tcp://HOST:PORT, or tls://HOST:PORT with cluster.tls"
        raise JobError(redact(f"Cannot use the scheduler at {where}: {error}. Give {expected}.")) from None


def _address_in(scheduler_file: str, seconds: float) -> str:
    """Dask can read this file too, but would wait for it for ever."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            return json.loads(Path(scheduler_file).read_text())["address"]
        except (FileNotFoundError, json.JSONDecodeError, KeyError):
            if time.monotonic() > deadline:
                raise OSError(f"the file named no address within {seconds:g} s") from None
            time.sleep(0.2)


def _local_cluster(options: ClusterOptions, input_bytes: float, stack: ExitStack) -> Any:
    workers = options.workers or local_processes(input_bytes)
    in_processes = bool(options.workers or options.memory_limit or workers > 1)
    for_command = AT_REST if in_processes else 0
    limit = options.memory_limit or max(MEMORY_LIMIT - for_command, 0) // workers
    check_smallest_limit(limit)
    stack.enter_context(dask.config.set(_LOCAL_SETTINGS))
    cluster = LocalCluster(
        n_workers=workers,
        threads_per_worker=options.threads or max(1, CPU_COUNT // workers),
        processes=in_processes,
        preload=[interrupts.__name__] if in_processes else None,
        memory_limit=limit,
        host="127.0.0.1",
        protocol="tcp",
        dashboard_address=options.dashboard_address,
        scheduler_kwargs={"dashboard": False, "plugins": [DashboardOnFirstVisit()]},
        silence_logs=logging.CRITICAL,
    )
    return stack.enter_context(cluster)


def _named_cluster_client(options: ClusterOptions, stack: ExitStack) -> Any:
    name = str(options.cluster_class)
    try:
        cluster_class = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise JobError(f"Cannot import cluster.class {name!r}: {error}. Install its package.") from None
    events.emit("cluster_starting", cluster=name)
    try:
        cluster = stack.enter_context(cluster_class(**options.options))
        if options.workers:
            cluster.scale(options.workers)
        return _new_client(cluster, options, stack)
    except Exception as error:  # Each kind of cluster has exceptions of its own.
        kind = JobError if isinstance(error, TypeError) else UnavailableError
        reason = without_secrets(str(error), options.options)
        raise kind(f"Cannot start {name}: {reason}. Check cluster.options.") from None
