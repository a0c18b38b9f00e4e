import os
import uuid
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

import cv2
import pytest
from hypothesis import settings

from benchmarks.seaweedfs import CREDENTIALS, PORTS, SeaweedFS
from resight.appearance.cascade.model import load_model
from resight.appearance.scorer import LinkScorer
from resight.simulation.road import record_road
from resight.site import read_site
from resight_service.operations.site_operations import Operations
from resight_service.storage import Store
from resight_service.storage.server import private_redis
from tests.support.broker import Mosquitto
from tests.support.cameras import free_port
from tests.support.samples import START, TWO_CAMERAS

cv2.setNumThreads(1)  # the tests themselves share the cores
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of real data and independent judges, which is not part of the repository."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        reason = f"needs the real data in {folder}"
        if os.environ.get("CI"):
            pytest.fail(reason)
        pytest.skip(reason)
    return folder


@pytest.fixture(scope="session")
def model():
    return load_model()


@pytest.fixture(scope="session")
def scorer(model):
    return LinkScorer(model)


@pytest.fixture(scope="session")
def road(tmp_path_factory):
    """A simulated road with three cameras: their videos, their site file and the truth."""
    return record_road(tmp_path_factory.mktemp("road"), START, duration_s=45, seed=1)


@pytest.fixture(scope="session")
def short_road(tmp_path_factory):
    """The same with two cameras and less time, for tests that need only a few matches."""
    return record_road(tmp_path_factory.mktemp("short-road"), START, duration_s=25, seed=1, cameras=2)


@pytest.fixture(scope="session")
def redis_url(tmp_path_factory):
    with private_redis(tmp_path_factory.mktemp("redis")) as server:
        yield server.url


@pytest.fixture(scope="session")
def mosquitto(tmp_path_factory):
    """An MQTT broker that the tests share, so each needs topics of its own."""
    with Mosquitto(tmp_path_factory.mktemp("mosquitto"), has_rights=True) as broker:
        yield broker


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    """An S3 server that the tests share, with its keys in the environment."""
    ports = [free_port() for _ in PORTS]
    with SeaweedFS(tmp_path_factory.mktemp("s3"), ports) as server, patch.dict(os.environ, CREDENTIALS):
        yield server


@pytest.fixture
def site_file(tmp_path):
    """A site of two gateway cameras. Its random name keeps each test's data apart on the shared Redis."""
    path = tmp_path / "site.toml"
    path.write_text(f'name = "{uuid.uuid4().hex}"\n{TWO_CAMERAS}')
    return path


@pytest.fixture
def store(redis_url, site_file):
    with closing(Store(redis_url, read_site(site_file))) as store:
        yield store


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
