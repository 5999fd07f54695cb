"""What the `dimbal` command does to start fast, and the library leaves to the program that uses it."""

import ctypes
import gc
import os
import platform
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from dimbal import events

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8  # from glibc's malloc.h


def _reuse_freed_memory() -> None:
    """By default, malloc returns each freed block to the system, and the next one faults in new pages."""
    if platform.libc_ver()[0] == "glibc":
        for option, value in ((_TRIM_THRESHOLD, 2**28), (_MMAP_THRESHOLD, 2**25), (_ARENA_MAX, 1)):
            ctypes.CDLL(None).mallopt(option, value)


@contextmanager
def tuned_process() -> Iterator[None]:
    """Turn garbage collection off during the imports, which end before the first event.

    The objects made until then are frozen, so later collections skip them, including those at exit.
    """

    def resume(event: events.Event) -> None:
        if not gc.isenabled():
            gc.freeze()
            gc.enable()

    _reuse_freed_memory()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Algorithms use no more, and each is slow to start.
    gc.disable()
    try:
        with events.listening(resume):
            yield
    finally:
        gc.enable()


@contextmanager
def compiling_ahead() -> Iterator[None]:
    """On a machine's first job, compile the later stages' kernels in another process, on an idle core."""
    from dask.system import CPU_COUNT

    from dimbal.kernels.numba_internals import cache_marker, while_waiting

    process = None
    with suppress(OSError, RuntimeError):  # An earlier job has made the marker, or there is no cache.
        if CPU_COUNT > 1:
            (marker := cache_marker("first-job")).touch(exist_ok=False)
            command, nowhere = [sys.executable, "-P", "-m", "dimbal.kernels.precompile"], subprocess.DEVNULL
            process = subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere)
            from dimbal.kernels.precompile import OTHERS

            while_waiting.extend(OTHERS)
    try:
        yield
    except BaseException:
        if process and process.poll() is None:  # After a typing error, the next job is the first.
            marker.unlink(missing_ok=True)
        raise
    finally:
        while_waiting.clear()
        if process:
            process.kill()
            process.wait()
