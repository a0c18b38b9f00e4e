"""Signing in and out, roles, and the badge that says whether the screens are up to date."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.browsing import (
    add_latency,
    open_address,
    push,
    sign_in,
    trip,
)
from tests.support.running import KEY, Api, accept, drain, eventually
from tests.support.samples import report

pytestmark = pytest.mark.slow


def test_signing_in_and_out(visitor):
    visitor.get_by_label("API key").fill("wrong")
    visitor.keyboard.press("Enter")
    expect(visitor.get_by_role("alert")).to_have_text("That key is not valid.")
    for quoted in (f'"{KEY}"', f"\u201c{KEY}\u201d"):
        visitor.get_by_label("API key").fill(quoted)
        expect(visitor.get_by_role("alert")).to_have_count(0)
        visitor.keyboard.press("Enter")
        expect(visitor.get_by_role("alert")).to_contain_text("without the quotation marks")
    visitor.get_by_label("API key").fill(KEY)
    visitor.keyboard.press("Enter")
    expect(visitor.get_by_text("No matches yet")).to_be_visible()
    visitor.reload()
    expect(visitor.get_by_role("navigation")).to_be_visible()
    add_latency(visitor, 200)
    with visitor.expect_response("**/v1/cameras*"):
        visitor.get_by_role("link", name="Network").click()
        visitor.get_by_role("button", name="Sign out").click()
    visitor.wait_for_timeout(600)  # for the view's next request, which must not be made
    expect(visitor.locator(".notice")).to_have_count(0)
    add_latency(visitor, 0)
    visitor.reload()
    expect(visitor.get_by_label("API key")).to_be_visible()


def test_the_dashboard_reconnects_by_itself_and_misses_nothing(page, store, server):
    expect(page.get_by_text("No matches yet")).to_be_visible()
    server.stop()
    expect(page.locator("#connection")).to_have_text("no answer")
    expect(page.get_by_role("alert").first).to_contain_text("cannot be reached")
    expect(page.locator(".tile")).to_have_count(0)
    push(store, *trip(1))
    server.start()
    expect(page.locator("#connection")).to_have_text("live")
    expect(page.locator(".feed > a")).to_have_count(1)
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_viewer_sees_no_control_that_it_may_not_use_and_learns_why_its_session_ended(
    visitor, store, server
):
    push(store, *trip(1))
    with Api(server.address) as api:
        viewer = api.post("/v1/keys", json={"name": "wall", "role": "viewer"}).json()
        sign_in(visitor, viewer["key"])
        expect(visitor.locator("#role")).to_have_text("viewer")
        screens = {
            "match?report=south-1": ".patches",
            "journeys?report=south-1": ".chain",
            "link?from=north&to=south": "table",
        }
        for address, content in screens.items():
            open_address(visitor, address)
            expect(visitor.locator(content).first).to_be_visible()
            expect(visitor.locator("main button")).to_have_count(0)
            expect(visitor.get_by_role("link", name=re.compile("Review|Search|Watch|similar"))).to_have_count(
                0
            )
        open_address(visitor, "review")
        expect(visitor.get_by_text("Review needs an operator's key")).to_be_visible()
        api.delete(f"/v1/keys/{viewer['id']}").raise_for_status()
    expect(visitor.locator(".sign-in")).to_contain_text("your key has been revoked")


def test_the_badge_tells_of_a_growing_backlog_until_it_is_gone(page, store):
    times_s = iter(range(0, 10_000, 40))

    def add_to_backlog():
        time_s = next(times_s)
        accept(store, [report(1, "north", time_s, f"at-{time_s}")])
        page.wait_for_timeout(1000)
        return page.locator("#connection").inner_text()

    push(store, report(1, "north", -40))
    place_of_content = page.locator(".wall").bounding_box()["y"]
    eventually(lambda: add_to_backlog() == "falling behind", limit_s=60)
    expect(page.locator("#faults")).to_contain_text("The backlog is growing")
    expect(page.locator("#faults")).to_be_in_viewport()
    assert page.locator(".wall").bounding_box()["y"] == place_of_content
    drain(store)
    expect(page.locator("#connection")).to_have_text("live")
    expect(page.locator("#faults")).to_be_hidden()


def test_the_theme_follows_the_system_until_one_is_chosen(page):
    dark = "rgb(11, 16, 23)"
    expect(page.locator("body")).not_to_have_css("background-color", dark)
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", dark)
    page.get_by_label("Theme").select_option("Light")
    page.reload()
    expect(page.get_by_label("Theme")).to_have_value("light")
    expect(page.locator("body")).not_to_have_css("background-color", dark)
