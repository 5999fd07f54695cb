"""BLAS on one thread while algorithms run: Dask's threads already fill the cores, and more would compete."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController


class _OneThread:
    """Runs may overlap, and only the first to start can record the user's limits."""

    def __init__(self) -> None:
        self._lock, self._runs = threading.Lock(), 0
        self._first: Any = None

    def __enter__(self) -> None:
        with self._lock:
            limit = _thread_pools().limit(limits=1)
            self._first = self._first if self._runs else limit
            self._runs += 1
            _release_control()

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._runs -= 1
            self._first.restore_original_limits()
            _release_control()
            if self._runs:
                # OpenBLAS has one limit for the process, which the other runs still need. MKL has one for
                # each thread, and this thread must keep what was just restored.
                with ThreadPoolExecutor(1) as another_thread:
                    another_thread.submit(_thread_pools().limit, limits=1)


def _release_control() -> None:
    """Once a thread has set OpenBLAS's limit, threadpoolctl ignores the others until it leaves a `with`."""
    with _thread_pools().limit(limits=None):
        pass


@cache
def _thread_pools() -> ThreadpoolController:
    # SciPy brings a second BLAS, which must be loaded to be limited, unless it starts with one thread.
    if os.environ.get("OPENBLAS_NUM_THREADS") != "1":
        import scipy.linalg  # noqa: F401

    return ThreadpoolController().select(user_api="blas")


one_blas_thread = _OneThread()
