import os
import shutil
from threading import Event, Thread

import pytest
from playwright.sync_api import expect, sync_playwright

from resight_service.api.app import create_app, serve_app
from resight_service.runtime.processes import address_of, listen
from tests.support.running import KEY


class Server:
    """The real API, which can be stopped and started again on its port."""

    def __init__(self, store):
        store.access.set_up(KEY)
        self._store, self._port = store, 0
        self.start()

    def start(self):
        listener, self._stop = listen("127.0.0.1", self._port), Event()
        self._port, self.address = listener.getsockname()[1], address_of(listener)
        app = create_app(self._store, lambda: True)
        self._thread = Thread(target=serve_app, args=(app, listener, self._stop))
        self._thread.start()

    def stop(self):
        self._stop.set()
        self._thread.join()


@pytest.fixture
def server(store):
    yield (started := Server(store))
    started.stop()


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not program:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Chromium on PATH")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield (started := playwright.chromium.launch(executable_path=program))
        started.close()


@pytest.fixture
def visitor(browser, server):
    """A page that has not signed in. It must raise no error, and ask nothing of any other address."""
    with browser.new_context(viewport={"width": 1400, "height": 900}, timezone_id="UTC") as context:
        page, errors, asked = context.new_page(), [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: asked.append(request.url))
        page.on("websocket", lambda socket: asked.append(socket.url.replace("ws:", "http:")))
        page.goto(server.address)
        yield page
    assert errors == []
    assert [
        url for url in asked if KEY in url or not url.removeprefix("blob:").startswith(server.address)
    ] == []


@pytest.fixture
def page(visitor):
    visitor.get_by_label("API key").fill(KEY)
    visitor.get_by_role("button", name="Sign in").click()
    expect(visitor.locator("#connection")).to_have_text("live")
    return visitor
