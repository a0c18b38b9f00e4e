"""Every screen: no error, no serious finding of axe-core, and nothing wider than the window."""

from dataclasses import replace
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from resight.imaging.crops import encode_snapshot
from tests.support.browsing import (
    DESKTOP,
    MARKUP,
    PHONE,
    add_markup_camera,
    assert_screen_is_sound,
    console_errors,
    open_address,
    open_view,
    push,
    sign_in,
    visit_every_screen,
)
from tests.support.drawn import ROAD
from tests.support.running import running
from tests.support.samples import report, traffic

pytestmark = pytest.mark.slow


@pytest.fixture
def site_file(site_file):
    add_markup_camera(site_file)
    text = site_file.read_text()
    lines = "lines = { west = [[10, 0], [10, 90]], east = [[300, 0], [300, 90]] }"
    place = "latitude = 51.5\nlongitude = -0.1"
    site_file.write_text(text.replace('id = "north"', f'id = "north"\n{lines}\n{place}'))
    return site_file


def test_every_view_of_a_new_site_opens(page):
    for name in page.get_by_role("navigation").get_by_role("link").all_inner_texts():
        open_view(page, name)
        expect(page.get_by_role("alert")).to_have_count(0)


@pytest.mark.parametrize(
    ("window", "theme"), [(PHONE, "light"), pytest.param(DESKTOP, "dark", marks=pytest.mark.thorough)]
)
def test_every_screen_is_sound_and_names_stay_text(window, theme, page, store):
    turning = [replace(one, entry_line="west", exit_line="east", vehicle_class="car") for one in traffic(12)]
    with_markup = replace(report(1, "north", 80, MARKUP), camera=MARKUP)
    push(store, *turning, report(2, "north", 9, "twin"), with_markup)
    store.snapshots.put(MARKUP, encode_snapshot(ROAD, (320, 180)))
    errors = console_errors(page)
    page.set_viewport_size(window)
    page.emulate_media(color_scheme=theme)
    page.reload()  # or Live might be dimmed, as it is while it follows a new width
    expect(page.get_by_role("navigation")).to_be_visible()

    def check(page):
        assert_screen_is_sound(page)
        assert page.locator("img[src=x]").count() == 0

    visit_every_screen(page, check)
    open_address(page, f"journeys?report={quote(MARKUP, safe='')}")
    expect(page.locator(".chain .stop strong")).to_have_text(["north", "south", MARKUP])
    page.get_by_role("button", name="Sign out").click()
    check(page)
    assert errors == []


@pytest.mark.thorough
def test_every_screen_of_the_demo_is_sound(browser):
    with running("demo", "--port", 0, "--seconds", 35) as demo:
        address = demo.wait_for(r"Traffic goes on at (\S+)")[1]
        for window in (DESKTOP, PHONE):
            for theme in ("light", "dark"):
                with browser.new_page(viewport=window, color_scheme=theme) as page:
                    errors = console_errors(page)
                    page.goto(address)
                    sign_in(page)
                    visit_every_screen(page, assert_screen_is_sound)
                    assert errors == []
