"""Live and Network: every link with traffic is shown, and no reading outlasts its time."""

import re
from dataclasses import replace
from datetime import UTC, datetime
from itertools import combinations, pairwise, permutations

import pytest
from playwright.sync_api import expect

from resight.links.checks import Check
from resight.links.learned import Calibration
from resight_service.operations.site_operations import Operations
from tests.support.browsing import DESKTOP, PHONE, cells, open_view, push, replace_tables, tile, trip
from tests.support.samples import START, report, traffic

pytestmark = pytest.mark.slow


def seconds_from_now(offset_s):
    return (datetime.now(UTC) - START).total_seconds() + offset_s


def trips_between(first, last, vehicles, start_s, travel_s):
    """Return the reports of vehicles that leave 15 s apart, and that only these two cameras see."""
    reports = []
    for number, vehicle in enumerate(vehicles):
        time_s = start_s + 15 * number
        reports.append(replace(report(vehicle, "north", time_s, f"{first}-{vehicle}"), camera=first))
        reports.append(replace(report(vehicle, "south", time_s + travel_s, f"{last}-{vehicle}"), camera=last))
    return reports


def site_of(links):
    cameras = dict.fromkeys(camera for link in links for camera in link)
    tables = [f'[[cameras]]\nid = "{camera}"' for camera in cameras]
    tables += [f'[[links]]\nfrom = "{first}"\nto = "{last}"' for first, last in links]
    return "\n".join(tables)


def in_time_order(reports):
    return sorted(reports, key=lambda one: one.time_us)


def test_the_feed_follows_matches_and_leads_to_their_evidence_and_journey(page, store):
    push(store, *trip(1), *trip(2, 9))
    expect(page.locator(".feed > a")).to_have_count(2)
    push(store, report(2, "north", 10, "twin"))
    expect(page.locator(".feed > a")).to_have_count(1)
    page.locator(".feed > a").click()
    expect(page.locator(".evidence img")).to_have_count(2)
    evidence = Operations(store).evidence("south-1", "north-1")
    expect(page.locator(".patches .bar")).to_have_count(len(evidence.patches))
    cue_names = ["Details", "Overall look", "Closeness", "Colour clash", "This link"]
    expect(page.locator(".cues .bar > :first-child")).to_have_text(cue_names)
    expect(page.locator(".cues .bar").first).to_contain_text(f"{evidence.cues[0].contribution:+.1f}")
    page.get_by_role("slider").fill("2")
    expect(page.locator(".patch:visible")).to_have_text(["1", "2", "1", "2"])
    page.get_by_role("link", name="Journey", exact=True).click()
    expect(page.locator(".chain .stop strong")).to_have_text(["north", "south"])


def test_a_link_that_has_stopped_says_why_wherever_it_is_shown(page, store):
    link = store.site.links[0]
    history = store.links.link_versions().histories[link.key]
    no_traffic = Calibration(shared_traffic="none", continuing_share=0.01, reports=128)
    store.links.put_check(link, history, Check(history.with_calibration(no_traffic), checked_us=0))
    page.reload()
    expect(page.locator(".alerts")).to_contain_text("it has stopped, because its cameras share no traffic")
    open_view(page, "Network")
    row = page.get_by_role("row").filter(has_text="stopped: no shared traffic")
    expect(row.get_by_role("cell", name="1%")).to_be_visible()
    row.get_by_role("link", name="20\u201380").click()
    expect(page.locator(".tile").first).to_contain_text("It matches nothing")
    expect(page.locator(".tile").filter(has_text="Continuing")).to_contain_text("1%")


def test_a_new_site_blames_no_camera(page):
    expect(tile(page, "Cameras down")).to_contain_text("0of 2; 2 not heard from yet")
    open_view(page, "Network")
    expect(cells(page, "north → south").nth(2)).to_have_text("no report from north yet")


def test_a_jam_whose_cameras_fell_silent_hours_ago_is_unknown(page, store):
    start_s = seconds_from_now(-3 * 3600 - 900)
    usual = trips_between("north", "south", range(16), start_s, 30)
    jammed = trips_between("north", "south", range(16, 44), start_s + 240, 70)
    push(store, *in_time_order(usual + jammed))
    assert store.conditions.get([("north", "south")])["north", "south"].condition.state == "slow"
    page.reload()
    expect(tile(page, "Cameras down").locator("strong")).to_have_text("2")
    expect(page.locator(".alerts li")).to_contain_text(["no report for 3 h"] * 2)
    expect(page.locator(".reading-label text")).to_have_text(["unknown", "3 h ago"])
    expect(page.locator(".feed > a").first).to_contain_text("3 h ago")
    expect(page.locator(".edge.slow, .edge.normal")).to_have_count(0)


def test_old_footage_says_that_it_is_not_the_present(page, store):
    push(store, *traffic(12))
    page.reload()
    expect(page.locator(".wall .notice")).to_contain_text("as its footage ended, at 2026-01-05 08:01")
    expect(page.locator(".reading-label.normal")).to_contain_text("days ago")


class TestATriangle:
    @pytest.fixture
    def site_file(self, site_file):
        return replace_tables(site_file, site_of(["AB", "BC", "AC"]))

    def test_a_jam_shows_on_a_link_that_could_be_a_bridge(self, page, store):
        start_s = seconds_from_now(-900)
        reports = trips_between("A", "C", range(24), start_s, 50)
        reports += trips_between("A", "C", range(24, 52), start_s + 360, 110)
        reports += trips_between("A", "B", range(60, 68), start_s + 700, 30)
        reports += trips_between("B", "C", range(70, 78), start_s + 700, 30)
        push(store, *in_time_order(reports))
        expect(page.locator(".alerts")).to_contain_text(
            re.compile(r"slowA → C1:50\smin over five minutes, against.* ago")
        )
        expect(tile(page, "Links in trouble").locator("strong")).to_have_text("1")
        expect(page.locator(".edge.slow")).to_have_count(1)
        expect(page.locator(".edge.normal")).to_have_count(2)


class TestATriangleOfTwoWayRoads:
    @pytest.fixture
    def site_file(self, site_file):
        return replace_tables(site_file, site_of(list(permutations("ABC", 2))))

    def test_every_road_is_drawn(self, page, store):
        expect(page.locator(".edge.unknown")).to_have_count(6)
        push(store, *in_time_order(trips_between("B", "A", range(8), seconds_from_now(-200), 30)))
        expect(page.locator(".reading-label.normal .value")).to_have_text("30 s")
        expect(page.locator(".edge.unknown")).to_have_count(5)


class TestABlock:
    @pytest.fixture
    def site_file(self, site_file):
        tables = site_of(["AB", "AD", "DC", "CB"]).replace("\nto = ", "\ntravel_time_s = [20, 80]\nto = ")
        return replace_tables(site_file, tables)

    def test_a_quiet_side_is_no_bridge_of_the_other_three(self, page, store):
        reports = trips_between("A", "B", range(3), seconds_from_now(-200), 30)
        for number, (first, last) in enumerate(["AD", "DC", "CB"], start=1):
            reports += trips_between(
                first, last, range(10 * number, 10 * number + 8), seconds_from_now(-200), 30
            )
        push(store, *in_time_order(reports))
        open_view(page, "Network")
        expect(cells(page, "D → C").nth(1)).to_have_text("normal")
        expect(cells(page, "A → B").nth(2)).to_have_text("too few trips")
        expect(cells(page, "A → B").nth(5)).to_have_text("3")


class TestFortyCameras:
    NAMES = tuple(f"Ring road north, junction {number} eastbound" for number in range(40))

    @pytest.fixture
    def site_file(self, site_file):
        return replace_tables(site_file, site_of(list(pairwise(self.NAMES))))

    def test_their_names_are_whole_legible_and_apart(self, page):
        read_areas = "all => all.map((one) => one.getBoundingClientRect().toJSON())"
        for window in (DESKTOP, PHONE):
            page.set_viewport_size(window)
            page.reload()
            expect(page.locator(".node text")).to_have_text(list(self.NAMES))
            expect(page.locator(".reading-label")).to_have_count(39)
            assert page.locator(".node tspan").first.bounding_box()["height"] >= 12
            areas = page.locator(".node text, .reading-label rect").evaluate_all(read_areas)
            assert all(0 <= area["left"] < area["right"] <= window["width"] for area in areas)
            for one, other in combinations(areas, 2):
                is_beside = one["right"] <= other["left"] or other["right"] <= one["left"]
                assert is_beside or one["bottom"] <= other["top"] or other["bottom"] <= one["top"]
