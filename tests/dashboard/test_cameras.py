"""The Cameras view, and drawing a zone and lines."""

import tomllib

import pytest
from playwright.sync_api import expect

from resight.imaging.crops import encode_snapshot
from resight.site import Camera
from tests.support.browsing import MARKUP, add_markup_camera, click_twice, open_address, open_view
from tests.support.drawn import ROAD

pytestmark = pytest.mark.slow


@pytest.fixture
def site_file(site_file):
    add_markup_camera(site_file)
    return site_file


def test_a_zone_and_lines_drawn_on_the_snapshot_give_toml_for_the_site_file(page, store):
    width = 320
    height = 180
    store.snapshots.put(MARKUP, encode_snapshot(ROAD, (width, height)))
    open_view(page, "Cameras")

    def click(points):
        area = page.locator(".canvas svg").bounding_box()
        for x, y in points:
            page.mouse.click(area["x"] + x * area["width"] / width, area["y"] + y * area["height"] / height)

    shapes = {"zone": [(20, 30), (300, 30), (160, 170)], "line": [(100, 90), (220, 90)]}
    for name, points in shapes.items():
        page.get_by_role("button", name=f"Draw {name}").click()
        click(points)
    camera = Camera(id="a", **tomllib.loads(page.locator("pre").inner_text()))
    assert list(camera.zone) == shapes["zone"]
    assert list(camera.line) == shapes["line"]
    assert camera.picture_size == (width, height)

    page.get_by_role("button", name="Add a line").click()
    page.keyboard.type('St. "Mary"')
    click([(220, 90), (220, 20)])  # from the first line's end
    expect(page.get_by_text("Give each line a name")).to_be_visible()
    page.get_by_label("Line name").first.fill("west")
    page.get_by_label("Time zone").select_option("Asia/Tokyo")
    open_view(page, "Live")
    open_view(page, "Cameras")
    camera = Camera(id="a", **tomllib.loads(page.locator("pre").inner_text()))
    assert camera.lines == {"west": ((100, 90), (220, 90)), 'St. "Mary"': ((220, 90), (220, 20))}
    click_twice(page, page.get_by_role("button", name="Remove").first)
    expect(page.get_by_label("Line name")).to_have_value('St. "Mary"')

    page.get_by_role("button", name="Draw zone").click()
    click([(300, 150)])
    expect(page.get_by_text("The zone crosses itself")).to_be_visible()
    expect(page.get_by_role("button", name="Copy TOML")).to_be_disabled()
    page.get_by_role("button", name="Clear zone").click()
    click([(20, 150), (160, 150), (300, 150)])
    expect(page.get_by_text("touches itself")).to_be_visible()


def test_a_gateways_warning_shows_from_the_network_to_its_camera(page, store):
    store.picture_warnings.update("south", {"whole_frames": True})
    open_view(page, "Network")
    page.get_by_role("link", name="has warnings").click()
    expect(page.locator(".notice")).to_contain_text("look like whole frames")


def test_an_unknown_camera_is_not_replaced_by_another(page):
    open_address(page, "cameras?camera=zz")
    expect(page.get_by_text("The site has no camera \u201czz\u201d")).to_be_visible()
    expect(page.locator(".health")).to_have_count(0)
