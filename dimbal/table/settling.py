"""Whether a table stays on the workers or is read again in each pass."""

from dimbal.table import memory
from dimbal.table.rounds import capacity
from dimbal.table.table import Table


def fits_in_memory(n_bytes: float, share: float = memory.TABLE) -> bool:
    return n_bytes <= memory.room(capacity(), share)


async def settled(name: str, keep: bool, table: Table) -> Table:
    """Left on the workers, or else read again in each pass, once for all who use it."""
    return await table.kept(name) if keep else table.shared(name)
