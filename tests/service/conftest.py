from threading import Event, Thread

import pytest

from resight_service.api.app import create_app, serve_app
from resight_service.processes import address_of, listen
from tests.support.running import KEY, Api


@pytest.fixture
def warm():
    return Event()


@pytest.fixture
def api(store, warm):
    """The real server with no workers: a test calls `drain` when it wants decisions."""
    store.access.set_up(KEY)
    stop, listener = Event(), listen("127.0.0.1", 0)
    with Api(address_of(listener)) as client:
        server = Thread(
            target=serve_app,
            args=(create_app(store, warm.is_set), listener, stop),
        )
        server.start()
        yield client
    stop.set()
    server.join()
