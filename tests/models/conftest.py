import pytest

from dimbal.engine import memory


@pytest.fixture(autouse=True)
def _all_memory_is_for_rows(monkeypatch):
    """These tests have a few hundred rows, and so make up workers of a few hundred kilobytes."""
    monkeypatch.setattr(memory, "AT_REST", 0)
