from threading import Event

import pytest
import redis

from tests.support.running import FakeClock, api_on


@pytest.fixture
def warm():
    """An event that a test sets to tell the API that the workers have started."""
    return Event()


@pytest.fixture
def api_clock():
    return FakeClock()


@pytest.fixture
def api(store, warm, api_clock):
    with api_on(store, workers_are_warm=warm.is_set, clock=api_clock) as client:
        yield client


@pytest.fixture
def client(redis_url):
    """A plain Redis client, for looking behind the store."""
    with redis.Redis.from_url(redis_url) as client:
        yield client
