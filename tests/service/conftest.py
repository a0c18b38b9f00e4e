from threading import Event

import pytest
import redis

from tests.support.running import api_on


@pytest.fixture
def warm():
    return Event()


@pytest.fixture
def api(store, warm):
    with api_on(store, workers_are_warm=warm.is_set) as client:
        yield client


@pytest.fixture
def client(redis_url):
    with redis.Redis.from_url(redis_url) as client:
        yield client
