"""A refresh brings new figures, and leaves the user's work as it was."""

import pytest
from playwright.sync_api import expect

from resight_service.storage.records import CameraHealth
from tests.support.browsing import PHONE, cells, open_address, open_view, push, trip, wait_until_loaded
from tests.support.running import Api, drain
from tests.support.samples import traffic

pytestmark = pytest.mark.slow


def test_scrolling_focus_and_selected_text_stay(page, store):
    push(store, *traffic(12))
    page.set_viewport_size(PHONE | {"height": 500})
    open_view(page, "Network")
    focused = page.get_by_role("table").get_by_role("link", name="north → south")
    focused.focus()
    links = page.locator(".scroll").first
    links.evaluate("table => table.scrollLeft = 200")
    cells(page, "north → south").last.get_by_role("link").evaluate(
        "one => getSelection().selectAllChildren(one)"
    )
    page.evaluate("scrollTo(0, 60)")

    store.cameras.put_health({"south": CameraHealth(state="offline", error="no power")}, 600)
    expect(cells(page, "north → south").nth(2)).to_have_text("south is offline")
    expect(focused).to_be_focused()
    assert links.evaluate("table => table.scrollLeft") == 200
    assert page.evaluate("[scrollY, String(getSelection())]") == [60, "20\u201380\xa0s"]


def test_journeys_refresh_and_page_and_what_is_typed_outlasts_a_deletion(page, store, server):
    push(store, *(one for vehicle in range(32) for one in trip(vehicle, 100 * vehicle)))
    open_view(page, "Journeys")
    page.get_by_label("Period").select_option("From … to …")
    page.get_by_label("From date").fill("2026-01-05")
    wait_until_loaded(page)
    expect(page.get_by_text("Shown so far: 30")).to_be_visible()
    page.get_by_role("button", name="Show more").click()
    expect(page.get_by_text("In all: 32")).to_be_visible()

    page.locator(".journeys > a").last.click()
    expect(page.locator(".chain")).to_be_visible()
    page.go_back()
    expect(page.locator(".journeys > a").nth(31)).to_be_in_viewport()

    hours = page.get_by_role("textbox", name="Hours")
    hours.press_sequentially("7-")
    with Api(server.address) as api:
        api.delete("/v1/reports/south-3").raise_for_status()
    drain(store)
    expect(page.get_by_text("In all: 31")).to_be_visible()
    push(store, *trip(40, 4000))
    expect(page.get_by_text("In all: 32")).to_be_visible()
    expect(hours).to_be_focused()
    expect(hours).to_have_value("7-")

    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("Hours")
    hours.fill("")
    page.get_by_label("Time zone").select_option("Asia/Tokyo")
    page.get_by_label("From date").focus()
    expect(page.get_by_role("alert")).to_have_count(0)
    expect(page.get_by_label("From date")).to_have_value("2026-01-05")
    expect(page.get_by_label("From time")).to_have_value("")
    open_view(page, "Live")
    page.get_by_label("Time zone").select_option("America/Lima")
    open_view(page, "Volumes")
    expect(page.locator(".period")).to_contain_text("2026-01-05 00:00 to")


def test_a_date_that_cannot_be_used_says_so(page):
    open_address(page, "volumes?period=custom&since=2026-01-05T00:00:00Z")
    page.get_by_label("To time").fill("10:30")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_have_text("To: not a valid date and time, so it is not used")
    page.get_by_label("To date").fill("2026-01-06")
    expect(page.get_by_role("alert")).to_have_count(0)
    page.get_by_label("From date").press_sequentially("0231")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert").first).to_contain_text("so 2026-02-03 00:00 is used")
    page.go_back()  # with the focus still in the date
    expect(page.locator(".wall .tile").first).to_be_visible()


def test_a_view_that_was_left_does_not_lead_back_to_itself(page):
    open_view(page, "Volumes")
    page.get_by_role("textbox", name="Hours").press_sequentially("7-9")
    page.go_back()
    expect(page.locator(".wall .tile").first).to_be_visible()
    assert "#live" in page.url
