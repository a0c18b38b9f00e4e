"""The watchlist's view, in a real browser."""

import cv2
import pytest
from playwright.sync_api import expect

from tests.support.running import accept_and_drain
from tests.support.samples import crop, report

pytestmark = pytest.mark.slow

MARKUP = '<img src=x onerror="alert(1)">'


def test_an_operator_adds_two_vehicles_sees_their_alerts_and_removes_one(page, server, store):
    accept_and_drain(store, [report(1, "north", 0)])
    page.goto(f"{server.address}/#match?report=north-1")
    page.get_by_role("link", name="Watch this vehicle").click()
    page.get_by_label("Reason").fill(MARKUP)
    page.get_by_role("link", name="Network").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Network")
    page.go_back()
    page.get_by_role("button", name="Add to the watchlist").click()
    watches = page.locator(".card", has_text="Watched vehicles").get_by_role("listitem")
    expect(watches).to_contain_text(["too little traffic"])

    # The photo's left half shows another vehicle.
    halves = [cv2.resize(crop(vehicle, "north"), (160, 160)) for vehicle in (3, 2)]
    photo = cv2.imencode(".png", cv2.hconcat(halves))[1].tobytes()
    page.locator("[type=file]").set_input_files({"name": "two.png", "mimeType": "image/png", "buffer": photo})
    expect(page.get_by_alt_text("The photo")).to_have_js_property("naturalWidth", 320)
    frame = page.locator(".framer").bounding_box()
    corners = {
        "source_position": {"x": frame["width"] / 2, "y": 1},
        "target_position": {"x": frame["width"] - 2, "y": frame["height"] - 2},
    }
    page.locator(".framer").drag_to(page.locator(".framer"), **corners)
    page.get_by_label("Reason").fill("From a photo")
    page.get_by_role("button", name="Add to the watchlist").click()
    expect(watches.get_by_role("heading")).to_have_text(["From a photo", MARKUP])

    page.get_by_role("link", name="Network").click()
    accept_and_drain(store, [report(vehicle, "south", 500 + vehicle) for vehicle in (1, 2, 3)])
    page.set_viewport_size({"width": 380, "height": 800})
    page.get_by_role("link", name="Watchlist 2 new").click()
    alerts = page.locator(".card", has_text="Compare the two pictures").get_by_role("listitem")
    expect(alerts.get_by_role("heading")).to_have_text(["From a photo", MARKUP])
    expect(alerts.get_by_role("img")).to_have_count(4)
    assert page.evaluate("document.documentElement.scrollWidth") <= 380

    page.once("dialog", lambda dialog: dialog.accept())
    watches.first.get_by_role("button", name="Remove").click()
    expect(alerts.get_by_role("heading")).to_have_text([MARKUP])
    assert [watch.reason for watch in store.watchlist.all()] == [MARKUP]
