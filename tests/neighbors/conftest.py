import pytest

from dimbal.engine import Capacity
from dimbal.engine.backends import Threads
from dimbal.engine.memory import AT_REST
from dimbal.neighbors import search, sweep


@pytest.fixture
def cramped(monkeypatch):
    """Make a few hundred rows take the paths of a few hundred million: many groups, rounds and batches."""
    for module in (search, sweep):
        monkeypatch.setattr(module, "most_rows_per_block", lambda width: 20)
    monkeypatch.setattr(search, "_FEWEST_PAIRS_PER_TASK", 1)
    monkeypatch.setattr(Threads, "capacity", lambda self: Capacity(1, 3, AT_REST + 175_000))
