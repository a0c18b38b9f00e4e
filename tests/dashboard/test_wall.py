"""The example in examples/wall, in a real browser."""

import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.cameras import free_port
from tests.support.running import accept, drain
from tests.support.samples import report

pytestmark = pytest.mark.slow


@pytest.fixture
def port():
    return free_port()


@pytest.fixture
def site_file(site_file, port):
    site_file.write_text(f'allowed_origins = ["http://127.0.0.1:{port}"]\n{site_file.read_text()}')
    return site_file


def test_the_example_page_on_another_origin_shows_live_matches_with_crops(browser, server, store, port):
    _, key = store.access.create("wall", "viewer", (), 200)
    example = Path(__file__).parents[2] / "examples/wall/server.py"
    command = [sys.executable, example, "--api", server.address, "--port", str(port)]
    with (
        subprocess.Popen(command, env={"RESIGHT_KEY": key}, stdout=subprocess.PIPE, text=True) as wall,
        browser.new_page() as page,
    ):
        try:
            requests = []
            page.on("request", lambda request: requests.append(f"{request.url} {request.headers}"))
            page.on("websocket", lambda socket: requests.append(socket.url))
            wall_address = wall.stdout.readline().removeprefix("Open ").strip()
            page.goto(wall_address)
            expect(page.locator("body")).to_have_attribute("data-state", "live")
            accept(store, [report(1, "north", 0), report(1, "south", 40)])
            drain(store)
            expect(page.get_by_role("listitem")).to_have_text("north \u2192 south in 40.0 s")
            page.wait_for_function("[...document.images].filter((image) => image.naturalWidth).length === 2")
            assert not any(key in request for request in requests)
        finally:
            wall.kill()
