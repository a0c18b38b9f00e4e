"""Cameras and links as GeoJSON, and on the Network view's map."""

import re

import pytest
from playwright.sync_api import expect

from resight.common.errors import InputError
from resight.site import parse_site
from tests.support.browsing import replace_tables
from tests.support.running import KEY, Api

pytestmark = pytest.mark.slow

CREDIT = "<b>Tiles</b> & co"
CAMERAS = """
cameras = [
    { id = "north", latitude = 51.51, longitude = -0.12 },
    { id = "<i>south", latitude = 51.5, longitude = -0.11 },
    { id = "lost" },
]
links = [{ from = "north", to = "<i>south" }, { from = "north", to = "lost" }]
"""


@pytest.fixture
def site_file(site_file):
    return replace_tables(site_file, CAMERAS)


def test_cameras_and_links_are_served_as_geojson_and_placed_on_a_map(page, server):
    with Api(server.address) as api:
        cameras = api.get("/v1/cameras?format=geojson&limit=1").json()["features"]
        links = api.get("/v1/links?format=geojson")
        assert [feature["properties"] for feature in links.json()["features"]] == api.items("/v1/links")
        assert "img-src 'self' blob:;" in api.get("/dashboard/").headers["Content-Security-Policy"]
    assert links.headers["Content-Type"] == "application/geo+json"
    assert [feature["geometry"] for feature in links.json()["features"]] == [
        {"type": "LineString", "coordinates": [[-0.12, 51.51], [-0.11, 51.5]]},
        None,
    ]
    assert cameras[0]["geometry"] == {"type": "Point", "coordinates": [-0.12, 51.51]}
    assert cameras[2]["geometry"] is None

    page.get_by_role("link", name="Network").click()
    expect(page.locator(".pin")).to_have_text(["north", "<i>south"])
    north, south = (pin.bounding_box() for pin in page.locator(".pin").all())
    # At this latitude, a degree of longitude is 0.62 times as long as one of latitude.
    assert (south["x"] - north["x"]) / (south["y"] - north["y"]) == pytest.approx(0.62, abs=0.02)
    assert south["y"] > north["y"]
    expect(page.locator(".street-map .road")).to_have_count(1)
    expect(page.get_by_text("for want of coordinates: lost")).to_be_visible()


class TestWithTiles:
    @pytest.fixture
    def site_file(self, site_file):
        table = f'[map]\ntiles = "https://{{s}}.tiles.test/{{z}}/{{x}}/{{y}}.svg"\nattribution = "{CREDIT}"'
        site_file.write_text(site_file.read_text() + table)
        return site_file

    def test_the_named_server_is_allowed_and_credited(self, browser, server):
        tile = '<svg xmlns="http://www.w3.org/2000/svg" width="256" height="256"/>'
        with browser.new_page() as page:
            page.route(
                re.compile(r"https://[abc]\.tiles\.test/\d+/\d+/\d+\.svg"),
                lambda route: route.fulfill(body=tile, content_type="image/svg+xml"),
            )
            page.goto(f"{server.address}/dashboard/#network")
            page.get_by_label("API key").fill(KEY)
            page.keyboard.press("Enter")
            expect(page.locator(".leaflet-tile-loaded").first).to_be_visible()
            expect(page.locator(".leaflet-control-attribution")).to_have_text(CREDIT)


@pytest.mark.parametrize(
    ("tiles", "cause"),
    [
        ("https://tiles.test/map.png", "must be an address such as"),
        ("https://tiles.test;script-src/{z}/{x}/{y}", "must be an address such as"),
        ("https://tiles.test/{z}/{x}/{y}?key={key}", "write a value in place of {key}"),
    ],
)
def test_a_bad_tile_address_is_refused(tiles, cause, tmp_path):
    with pytest.raises(InputError, match=f"map tiles: {re.escape(cause)}"):
        parse_site(f'{CAMERAS}[map]\ntiles = "{tiles}"\nattribution = ""', tmp_path / "site.toml")
