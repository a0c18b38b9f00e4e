"""A real API server, and a real browser with the dashboard open."""

from threading import Event, Thread

import pytest
from playwright.sync_api import expect

from resight_service.api.app import create_app, serve_app
from resight_service.runtime.processes import address_of, listen
from resight_service.storage.processes import ProcessHeartbeat
from tests.support.browsing import DESKTOP, sign_in
from tests.support.programs import running_chromium
from tests.support.running import KEY


class Server:
    """The real API, which can be stopped and started again on its port."""

    def __init__(self, store):
        store.access.set_up(KEY)
        self._store = store
        self._port = 0
        self.start()

    def start(self):
        listener = listen("127.0.0.1", self._port)
        _, self._port = listener.getsockname()
        self.address = address_of(listener)
        self._stop = Event()
        app = create_app(self._store, lambda: True)
        self._thread = Thread(target=serve_app, args=(app, listener, self._stop))
        self._thread.start()

    def stop(self):
        self._stop.set()
        self._thread.join()


@pytest.fixture
def server(store):
    """The API. A test does the workers' jobs itself, so their heartbeats are sent for them."""
    stop = Event()

    def send_heartbeats():
        while True:
            for role in ("builder", "matcher"):
                store.processes.beat(ProcessHeartbeat(name=role, role=role, host="test", revision=None))
            if stop.wait(2):
                return

    heartbeats = Thread(target=send_heartbeats)
    heartbeats.start()
    server = Server(store)
    yield server
    server.stop()
    stop.set()
    heartbeats.join()


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    expect.set_options(timeout=30_000)
    with running_chromium(tmp_path_factory.mktemp("chromium")) as browser:
        yield browser


@pytest.fixture
def visitor(browser, server):
    """A page that has not signed in. It must raise no error, and request nothing from another address."""
    errors = []
    requested_urls = []
    with browser.new_context(viewport=DESKTOP, timezone_id="UTC") as context:
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: requested_urls.append(request.url))
        page.on("websocket", lambda socket: requested_urls.append(socket.url.replace("ws:", "http:")))
        page.goto(server.address)
        yield page
    assert errors == []
    for url in requested_urls:
        assert KEY not in url
        assert url.removeprefix("blob:").startswith(server.address)


@pytest.fixture
def page(visitor):
    """A page that has signed in, and is connected to the event stream."""
    sign_in(visitor)
    expect(visitor.locator("#connection")).to_have_text("live")
    return visitor
