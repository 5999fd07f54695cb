"""The memory policy: what a worker's memory is used for, and how much a piece of work needs.

Python and the libraries take `AT_REST`. The four shares below divide the rest, and add up to 1.
Data in the first three can be spilled to disk, or is read again if it does not fit.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from dimbal.errors import JobError

AT_REST = 300_000_000  # bytes

TABLE = 0.22  # the input
SCORES = 0.15  # held-out scores
UNDERSAMPLED = 0.06  # the rows that undersampling leaves, of all folds
# The rest is the current stage's: a second copy of the input while splitting, the searches, or the fits.
WORK = 1 - TABLE - SCORES - UNDERSAMPLED

ONE_INPUT = TABLE / 10  # Every step of a library pipeline, in every fold, may persist its own input.
ONE_SEARCH_SIDE = WORK / 8  # A search has queries and references, and several folds search at once.

ONE_FIT = 0.6  # of a worker's whole limit, for a fit that runs alone: Dask spills the rest to make room
_PAUSE, _RESTART = 0.8, 0.95  # Dask's default thresholds, as shares of that limit

_SMALLEST_LIMIT = 400_000_000  # A worker with less pauses before it has done anything.
_COMPILER = 100_000_000  # bytes that Numba keeps after compiling
_LIBRARIES = {"sklearn": 70_000_000, "torch": 200_000_000}
_BLOCKS_PER_THREAD = 5
_WORK_BYTES_PER_ROW = 300  # of a block: row numbers, folds and scores, however few the columns


@dataclass(frozen=True)
class Capacity:
    """What the workers offer. Results may depend on it only where the docs say so."""

    workers: int
    threads: int  # over all workers
    worker_memory: int  # bytes, of the smallest worker

    @property
    def memory(self) -> int:
        return self.workers * self.worker_memory


def room(capacity: Capacity, share: float) -> int:
    """The bytes in a share, summed over all workers."""
    return int(share * capacity.workers * max(capacity.worker_memory - AT_REST, 0))


def block_work(n_rows: int, bytes_per_row: int) -> int:
    """Bytes that a thread uses while it works on a block."""
    return n_rows * (_BLOCKS_PER_THREAD * bytes_per_row + _WORK_BYTES_PER_ROW)


def limit_needed(
    capacity: Capacity, n_blocks: int, thread_bytes: int, fit_bytes: int = 0, libraries: Iterable[str] = ()
) -> int:
    """The smallest memory limit that suffices for a worker, rounded up to 10 MB.

    Work on blocks must stay below the level at which Dask pauses a worker, and a fit below that at which
    Dask restarts it.
    """
    threads = min(-(-capacity.threads // capacity.workers), n_blocks)
    busy = AT_REST + _COMPILER + sum(_LIBRARIES[name] for name in set(libraries)) + threads * thread_bytes
    limit = max(busy / _PAUSE, (busy + fit_bytes) / _RESTART, fit_bytes / ONE_FIT)
    return int(-(-limit // 10**7)) * 10**7


def check_limit(what: str, needed: int, limit: int, remedy: str = "") -> None:
    if needed > limit:
        raise JobError(
            f"{what} needs about {gigabytes(needed)} on a worker, and the smallest has {gigabytes(limit)}. "
            f"Give workers more memory (--memory-limit){remedy}."
        )


def check_smallest_limit(limit: int) -> None:
    remedy = "; --dry-run without a limit prints how much a job needs"
    check_limit("Even the smallest job", _SMALLEST_LIMIT, limit, remedy)


def gigabytes(n_bytes: float) -> str:
    return f"{n_bytes / 1e9:.2f} GB"
