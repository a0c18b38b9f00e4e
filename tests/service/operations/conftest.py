from unittest.mock import patch

import pytest

from resight_service.operations.site_operations import Operations


@pytest.fixture
def sweep_after(store):
    """A function that runs retention as if some seconds had passed since `from_ms`, or else since now."""

    def sweep(seconds, from_ms=None):
        if from_ms is None:
            from_ms = store.arrivals.now_ms()
        retention = Operations(store).retention
        with patch.object(store.arrivals, "now_ms", return_value=from_ms + 1000 * seconds):
            while retention.sweep():
                pass
            retention.tidy()

    return sweep
