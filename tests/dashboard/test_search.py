"""Search by photo and by report."""

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from resight.imaging.crops import encode_crop
from tests.support.browsing import DESKTOP, PHONE, open_address, open_view, push, sign_in, trip
from tests.support.running import eventually
from tests.support.samples import crop, report

pytestmark = pytest.mark.slow

AS_DRAGGED_FILE = """bytes => {
    const transfer = new DataTransfer();
    transfer.items.add(new File([new Uint8Array(bytes)], "van.jpg"));
    return transfer;
}"""


def choose_photo(page, size, box):
    """Choose a grey photo that has vehicle 7 in a box of left, top, width and height."""
    left, top, width, height = box
    photo = np.full((size[1], size[0], 3), 110, np.uint8)
    photo[top : top + height, left : left + width] = cv2.resize(crop(7, "south"), (width, height))
    content = cv2.imencode(".jpg", photo)[1].tobytes()
    page.locator("[type=file]").set_input_files(
        {"name": "road.jpg", "mimeType": "image/jpeg", "buffer": content}
    )
    expect(page.locator(".hits")).to_be_visible()


def drag_box(page, size, box):
    """Drag around a box of the photo's pixels, wherever the photo now lies on the screen."""
    page.locator(".framer").scroll_into_view_if_needed()
    shown = page.get_by_alt_text("The photo").bounding_box()
    assert shown["width"] / shown["height"] == pytest.approx(size[0] / size[1], rel=0.01)
    scale = shown["width"] / size[0]
    left, top, width, height = (scale * pixels for pixels in box)
    page.mouse.move(shown["x"] + left, shown["y"] + top)
    page.mouse.down()
    page.mouse.move(shown["x"] + left + width, shown["y"] + top + height)
    page.mouse.up()


def expect_searched_for(page, box):
    _, _, width, height = box
    sought = page.locator(".evidence img").first
    read_size = "picture => [picture.naturalWidth, picture.naturalHeight]"
    eventually(lambda: sought.evaluate(read_size) == pytest.approx([width, height], abs=4), limit_s=30)
    expect(page.locator(".hits > button").first).to_contain_text("08:00:07")


@pytest.fixture
def search(page, store):
    push(store, *(report(vehicle, "north", vehicle) for vehicle in range(12)))
    open_view(page, "Search")
    return page


def test_a_dropped_photo_finds_its_vehicle_and_goes_at_sign_out(page, search):
    def drop(content):
        transfer = page.evaluate_handle(AS_DRAGGED_FILE, list(content))
        page.dispatch_event(".drop", "drop", {"dataTransfer": transfer})

    drop(b"not a picture")
    expect(page.get_by_role("alert")).to_contain_text("van.jpg is not a picture")
    drop(encode_crop(crop(7, "south")))
    expect(page.locator(".hits > button").first).to_contain_text("08:00:07")
    expect(page.locator(".evidence img")).to_have_count(2)
    expect(page.get_by_role("alert")).to_have_count(0)
    expect(page.get_by_text("so its score differs")).to_be_visible()

    page.get_by_role("button", name="Sign out").click()
    sign_in(page)
    expect(page.get_by_text("Drop or paste a photo")).to_be_visible()
    expect(page.locator("main img")).to_have_count(0)


@pytest.mark.parametrize("window", [DESKTOP, PHONE])
def test_a_box_on_a_wide_frame_cuts_out_the_vehicle(page, search, window):
    page.set_viewport_size(window)
    size = (1920, 1080)
    box = (1500, 700, 280, 280)
    choose_photo(page, size, box)
    drag_box(page, size, box)
    expect_searched_for(page, box)


def test_a_small_vehicle_on_a_large_photo_is_boxed_with_the_zoom(page, search):
    size = (6000, 3375)
    box = (4500, 900, 100, 100)
    choose_photo(page, size, box)
    drag_box(page, size, (4460, 860, 180, 180))
    for _ in range(4):
        page.get_by_role("button", name="Zoom in").click()
    drag_box(page, size, (4500, 900, 8, 8))
    expect(page.get_by_role("alert")).to_contain_text("each side needs 12")
    drag_box(page, size, box)
    expect_searched_for(page, box)


def test_find_similar_looks_around_its_report_and_offers_only_possible_pairs(page, store):
    again = [
        report(1, "south", 20, "same-camera"),
        report(1, "north", 3000, "later"),
        report(1, "north", -900, "long-before"),
    ]
    push(store, *trip(1), *again, report(2, "north", 5 * 86400))
    open_address(page, "search?report=south-1")
    expect(page.get_by_text("Searched 4 reports from 2026-01-04 08:00 to 2026-01-06 08:00")).to_be_visible()
    offers = page.get_by_role("link", name="Review as")
    for time, offered in (("08:00:20", 0), ("08:50:00", 0), ("08:00:00", 1), ("07:45:00", 1)):
        page.locator(".hits > button", has_text=time).click()
        expect(page.locator("figcaption").last).to_contain_text(time)
        expect(offers).to_have_count(offered)
    offers.click()
    expect(page.locator(".pair")).to_have_text("not matched15:40 min apart")
    expect(page.locator("main")).not_to_contain_text("% likely")
