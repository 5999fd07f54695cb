"""Whether a table stays on the workers or is read again in each pass."""

from dimbal.table.rounds import capacity
from dimbal.table.table import Table

WORKER_AT_REST = 300e6  # bytes

# Splitting may hold a table twice, and Dask starts to spill at 60%.
_SHARE_OF_MEMORY_KEPT = 0.22


def fits_in_memory(n_bytes: float, share: float = _SHARE_OF_MEMORY_KEPT) -> bool:
    have = capacity()
    return n_bytes <= share * (have.memory - have.workers * WORKER_AT_REST)


async def settled(name: str, keep: bool, table: Table) -> Table:
    """Left on the workers, or else read again in each pass, once for all who use it."""
    return await table.kept(name) if keep else table.shared(name)
