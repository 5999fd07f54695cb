import pytest

from dimbal.metrics import sweep


@pytest.fixture(params=["gathered", "in ranges"])
def either_route(request, monkeypatch):
    """Runs a test again with a limit so low that its classes count as huge."""
    if request.param == "in ranges":
        monkeypatch.setattr(sweep, "MOST_ROWS_GATHERED", 12)
        monkeypatch.setattr(sweep, "SAMPLES_PER_RANGE", 3)
