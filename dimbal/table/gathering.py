"""All the rows of a table on one worker, for work that cannot go block by block."""

from dask.utils import format_bytes

from dimbal.engine import Lazy, capacity, memory, visit
from dimbal.errors import UnavailableError
from dimbal.table.block import Block
from dimbal.table.table import Table


def gather(name: str, table: Table) -> list[Lazy[Block]]:
    """Every block as a task's argument. Tasks that gather in one round share the reading."""
    return [visit(f"{name}-load", Block.take, block, slice(None)) for block in table.blocks]


def check_room(work: str, n_rows: int, size: int, otherwise: str) -> None:
    """Refuse work that takes more bytes than one worker has. `otherwise` ends the list of remedies."""
    limit = capacity().worker_memory
    if size > memory.ONE_FIT * limit:
        raise UnavailableError(
            f"{work} on one worker, where {n_rows:,} rows need about {format_bytes(size)}. "
            f"A worker has {format_bytes(limit)}, of which {memory.ONE_FIT:.0%} can be used. "
            f"Give the workers more memory, {otherwise}."
        )
