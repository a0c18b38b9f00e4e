import pytest

from resight_service.workers import matcher


@pytest.fixture(autouse=True)
def monitor_links_after_every_batch(monkeypatch):
    """Otherwise the machine's speed would decide between which batches a link's window is checked."""
    monkeypatch.setattr(matcher, "MONITOR_INTERVAL_S", -1)
