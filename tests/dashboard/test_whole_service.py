"""The dashboard of a whole running service, fed by an RTSP stream and by heartbeats, as its parts fail."""

import os
import re
import signal
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from tests.support.browsing import (
    DESKTOP,
    open_view,
    sign_in,
    tile,
)
from tests.support.cameras import RtspCamera, write_live_site
from tests.support.running import eventually, serving

pytestmark = pytest.mark.slow


PASSWORD = "secret"
GATEWAY_AND_LINK = """
[[cameras]]
id = "south"

[[links]]
from = "north"
to = "south"
"""


@contextmanager
def frozen(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def pid_of(api, role):
    def names():
        return [one["name"] for one in api.get("/v1/status").json()["processes"] if one["role"] == role]

    return int(eventually(names)[0].rpartition("-")[2])


@pytest.fixture(scope="module")
def camera(tmp_path_factory):
    """Ask for it before the browser: fetching its server needs the event loop that Playwright would hold."""
    with RtspCamera(tmp_path_factory.mktemp("camera")) as camera:
        camera.start(PASSWORD)
        yield camera


def test_the_screens_follow_real_cameras_and_tell_of_each_part_that_fails(camera, browser, tmp_path):
    site_file = write_live_site(tmp_path, north=camera.url(PASSWORD))
    site_file.write_text(site_file.read_text() + GATEWAY_AND_LINK)
    with (
        serving(site_file, tmp_path / "data") as service,
        service.api() as api,
        browser.new_page(viewport=DESKTOP) as page,
    ):
        page.goto(str(api.base_url))
        sign_in(page)
        badge = page.locator("#connection")
        expect(badge).to_have_text("live")

        open_view(page, "Cameras")
        expect(page.locator(".health")).to_contain_text(re.compile(r"onlinestream · last report \d+\ss ago"))
        expect(page.get_by_alt_text("The camera's snapshot")).to_have_js_property("naturalWidth", 320)
        page.locator(".canvas svg").click(position={"x": 30, "y": 30})
        camera.kill()
        expect(page.locator(".health .badge")).to_have_text("offline")
        expect(page.get_by_text("the last picture from before the camera went down")).to_be_visible()
        expect(page.locator("circle.zone")).to_have_count(1)

        open_view(page, "Live")
        api.post("/v1/heartbeats", json={"camera": "south", "interval_s": 600})
        expect(page.locator(".node.online text")).to_have_text("south")
        expect(page.locator(".alerts strong")).to_have_text(["north"])
        api.post("/v1/heartbeats", json={"camera": "south", "interval_s": 0.1})
        expect(page.locator(".alerts")).to_contain_text("its gateway's heartbeats have stopped")
        expect(tile(page, "Cameras down").locator("strong")).to_have_text("2")

        # The matcher counts as gone after 20 s, so the API's hang is tried meanwhile.
        with frozen(pid_of(api, "matcher")):
            with frozen(pid_of(api, "api")):
                expect(badge).to_have_text("no answer")
                expect(page.locator(".tile")).to_have_count(0)
            expect(badge).to_have_text("no matcher")
        expect(badge).to_have_text("live")

        (redis_pid,) = (pid for pid, command in service.children().items() if "redis-server" in command)
        with frozen(service.process.pid):  # or it would start Redis again at once
            os.kill(redis_pid, signal.SIGKILL)
            expect(badge).to_have_text("Redis is down")
        expect(badge).to_have_text("live")
        expect(page.get_by_role("alert")).to_have_count(0)
