"""The statistics views and the accuracy sample, used in a real browser as a planner would use them."""

import csv
import io
import re
import zipfile
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from resight_service.storage.records import CameraHealth
from tests.support.browsing import cells, download, open_address, open_view
from tests.support.running import Api, accept_and_drain
from tests.support.samples import START, report, traffic

pytestmark = pytest.mark.slow

LINES = 'lines = { west = [[10, 0], [10, 90]], "<b>east" = [[300, 0], [300, 90]] }'
# In London, the clocks went back from 02:00 to 01:00 on this Sunday, at 01:00 UTC.
SUNDAY_S = (datetime(2025, 10, 26, tzinfo=UTC) - START).total_seconds()


@pytest.fixture
def site_file(site_file):
    site_file.write_text(site_file.read_text().replace('id = "north"', f'id = "north"\n{LINES}'))
    return site_file


def trip(vehicle, time_s, vehicle_class="car", exit_line="<b>east"):
    north = replace(report(vehicle, "north", time_s), entry_line="west", exit_line=exit_line)
    south = report(vehicle, "south", time_s + 40)
    return [replace(one, vehicle_class=vehicle_class) for one in (north, south)]


def test_one_period_and_filter_holds_for_every_view_bookmark_and_download(page, store):
    reports = [
        *trip(1, SUNDAY_S - 7200, "bus"),  # on Saturday
        *trip(2, SUNDAY_S + 600, "bus"),  # at 01:10
        *trip(3, SUNDAY_S + 700),
        *trip(4, SUNDAY_S + 4200, "bus"),  # at 01:10 again
        *trip(6, SUNDAY_S + 4300, "bus", exit_line="west"),
        *trip(5, SUNDAY_S + 7800, "bus"),  # at 02:10
    ]
    accept_and_drain(store, reports)
    open_view(page, "Volumes")
    page.get_by_label("Time zone").select_option("Europe/London")
    page.get_by_label("Period").select_option("From … to …")
    page.get_by_label("From date").fill("2025-10-26")
    page.get_by_label("To date").fill("2025-10-26")
    expect(cells(page, "north").nth(1)).to_have_text("5")
    page.get_by_role("textbox", name="Hours").fill("1-2")
    page.keyboard.press("Enter")
    expect(cells(page, "north").nth(1)).to_have_text("4")
    expect(page.get_by_role("textbox", name="Hours")).to_be_focused()
    page.get_by_role("button", name="Classes").click()
    page.get_by_role("checkbox", name="bus").check()
    expect(cells(page, "north").nth(1)).to_have_text("3")

    open_view(page, "Turning movements")
    page.get_by_label("Interval").select_option("1 hour")
    page.evaluate("localStorage.clear()")  # as in another browser, which has only the bookmark
    page.reload()
    expect(page.get_by_label("To date")).to_have_value("2025-10-26")
    expect(page.locator(".junction .count")).to_have_text(["1", "2"])
    expect(page.locator(".junction .name")).to_have_text(["<b>east", "west"])
    expect(cells(page, "01:00 UTC+01:00").nth(1)).to_have_text("1")
    expect(cells(page, "01:00 UTC+00:00").nth(1)).to_have_text("2")
    rows = csv.DictReader(download(page, "Download CSV").decode("utf-8-sig").splitlines())
    assert sorted(
        (row["start"][11:], row["exit_line"], row["count"]) for row in rows if row["count"] != "0"
    ) == [
        ("01:00:00+00:00", "<b>east", "1"),
        ("01:00:00+00:00", "west", "1"),
        ("01:00:00+01:00", "<b>east", "1"),
    ]

    open_view(page, "Origin\u2013destination")
    expect(page.get_by_text("No count is corrected")).to_be_visible()
    expect(cells(page, "north → south").nth(1)).to_have_text("3")
    page.get_by_role("link", name="north → south").click()
    expect(page.locator(".journeys > a")).to_contain_text(["bus"] * 3)
    expect(page.get_by_text("In all: 3")).to_be_visible()

    open_view(page, "Before and after")
    for period, day in (("Before", "2025-10-25"), ("After", "2025-10-26")):
        for bound in ("From date", "To date"):
            page.get_by_role("group", name=period).get_by_label(bound).fill(day)
    expect(cells(page, "After").nth(4)).to_have_text("3")
    expect(page.locator(".tile", has_text="Change in the median")).to_contain_text("unknown")

    open_view(page, "Study")
    page.get_by_label("Title").fill("Buses at night")
    assert "Buses at night" in download(page, "HTML").decode()
    assert "xl/workbook.xml" in zipfile.ZipFile(io.BytesIO(download(page, "Excel"))).namelist()


def test_travel_times_download_in_the_chosen_time_zone(page, store):
    accept_and_drain(store, traffic(18))
    open_view(page, "Travel times")
    page.get_by_label("Time zone").select_option("Asia/Tokyo")
    expect(page.get_by_role("cell", name="2026-01-05 17:00")).to_be_visible()
    assert "2026-01-05 17:00:00+09:00" in download(page, "Download CSV").decode()


def test_across_a_clock_change_the_csv_equals_the_screen_and_the_repeated_hour_is_told_apart(page, store):
    starts_s = [SUNDAY_S + 1800 * half_hour + 60 for half_hour in (-3, -1, 0, 1, 1.5, 2, 3, 3.2, 3.4, 4, 50)]
    accept_and_drain(store, [one for vehicle, time_s in enumerate(starts_s) for one in trip(vehicle, time_s)])
    open_address(page, "volumes?camera=north&zone=Europe/London&period=custom")
    page.get_by_label("From date").fill("2025-10-25")
    page.get_by_label("To date").fill("2025-10-27")
    page.keyboard.press("Enter")
    page.get_by_label("Interval").select_option("1 hour")
    expect(page.locator(".period")).to_contain_text("2025-10-25 00:00 to 2025-10-28 00:00, Europe/London")
    intervals = page.locator(".card", has_text="Intervals").locator("tbody tr")

    def assert_csv_equals_screen(row_count):
        expect(intervals).to_have_count(row_count)
        on_screen = [row.split("\t")[:2] for row in reversed(intervals.all_inner_texts())]
        rows = csv.DictReader(download(page, "Download CSV").decode("utf-8-sig").splitlines())
        in_file = [[f"{row['start'][:16]} UTC{row['start'][19:]}", row["count"]] for row in rows]
        assert [[start, count if count.isdigit() else ""] for start, count in on_screen] == in_file
        return dict(in_file)

    counts = assert_csv_equals_screen(73)
    assert (counts["2025-10-26 01:00 UTC+01:00"], counts["2025-10-26 01:00 UTC+00:00"]) == ("3", "4")
    # The day of the change has 25 hours, and the next date stands at its end.
    dates = page.locator(".chart").first.locator("text", has_text=re.compile(r"^10-2\d$"))
    saturday, sunday, monday = (float(date.get_attribute("x")) for date in dates.all())
    assert (monday - sunday) / (sunday - saturday) == pytest.approx(25 / 24)

    page.get_by_label("From date").fill("2025-10-26")
    page.get_by_label("From time").fill("01:00")
    assert sum(int(count or 0) for count in assert_csv_equals_screen(48).values()) == 9
    page.get_by_label("From, as this hour comes twice").select_option("second time, UTC+00:00")
    expect(page.locator(".period")).to_contain_text("2025-10-26 01:00 UTC+00:00 to")
    page.reload()
    page.get_by_label("From time").fill("01:01")
    page.get_by_label("To date").fill("2025-10-26")
    expect(page.locator(".period")).to_contain_text("2025-10-26 01:01 UTC+00:00 to 2025-10-27 00:00")
    expect(cells(page, "north").nth(1)).to_have_text("5")


def test_a_day_that_has_no_midnight_is_still_a_whole_day(page, store):
    accept_and_drain(store, trip(1, 0))
    open_address(page, "volumes?zone=America/Santiago&period=custom")
    page.get_by_label("From date").fill("2025-09-07")  # its clocks went from 24:00 to 01:00
    page.get_by_label("To date").fill("2026-01-05")
    expect(page.locator(".period")).to_contain_text("2025-09-07 01:00 to 2026-01-06 00:00")
    page.get_by_label("From date").fill("2026-01-05")
    expect(page.locator(".period")).to_contain_text("2026-01-05 00:00 to 2026-01-06 00:00")


def test_hours_that_are_yet_to_come_are_not_called_an_outage(page, store):
    now = datetime.now(UTC)
    accept_and_drain(store, trip(1, (now - START).total_seconds() - 60))
    open_address(page, f"volumes?camera=north&zone=UTC&period=custom&until={now.year + 1}-12-31T00:00:00Z")
    expect(page.locator(".card", has_text="Intervals")).to_be_visible()
    expect(page.get_by_text("not watched")).to_have_count(0)
    page.get_by_label("From date").fill(f"{now.year + 1}-06-01")
    expect(page.get_by_role("alert")).to_have_text("This period has not begun yet.")


def test_expired_reports_are_said_to_have_expired(page, store, sweep_after):
    accept_and_drain(store, trip(1, 0))
    sweep_after(8 * 86_400)
    accept_and_drain(store, trip(2, 600))
    open_view(page, "Journeys")
    expect(page.locator(".journeys > a")).to_have_count(1)
    expect(page.locator("main .notice")).to_contain_text("reports from before 2026-01-05 08:10 have expired")
    expect(page.get_by_text("In all: 1. Journeys are kept for 7 days.")).to_be_visible()
    open_address(page, "match?report=south-1")
    expect(page.get_by_role("alert")).to_contain_text("it has expired, as reports do after 7 days")


def test_a_sample_is_judged_blind_and_gives_the_links_accuracy(page, store, server):
    # Each vehicle has one candidate, as the trips lie far apart.
    accept_and_drain(store, [one for vehicle in range(3) for one in trip(vehicle, 200 * vehicle)])
    open_view(page, "Accuracy")
    page.get_by_role("button", name="Draw a sample").click()
    same = page.get_by_role("button", name="Same vehicle")
    none = page.get_by_role("button", name="None of these")
    expect(none).to_be_enabled()
    expect(same).to_be_disabled()  # no candidate is suggested
    expect(page.locator("main")).not_to_contain_text("%")
    none.dblclick()
    for judged in (1, 2):
        expect(page.get_by_text(f"vehicle {judged + 1}:")).to_be_visible()
        expect(none).to_be_enabled()
        expect(page.get_by_text(f"{judged} of 3 judged")).to_be_visible()
        page.keyboard.press("1")
        page.keyboard.press("y")
    expect(page.get_by_text("That was the last")).to_be_visible()
    page.get_by_role("button", name="Finish").click()
    # Wilson's interval for two in three.
    expect(page.locator(".tile", has_text="Precision")).to_contain_text("66.7%95% interval: 20.8% to 93.")
    pairs = zipfile.ZipFile(io.BytesIO(download(page, "Download confirmed pairs")))
    manifest = list(csv.DictReader(pairs.read("manifest.csv").decode("utf-8-sig").splitlines()))
    assert len({row["vehicle"] for row in manifest}) == 2

    with Api(server.address) as api:
        viewer = api.post("/v1/keys", json={"name": "planner", "role": "viewer"}).json()["key"]
    page.get_by_role("button", name="Sign out").click()
    page.get_by_label("API key").fill(viewer)
    page.keyboard.press("Enter")
    expect(page.locator(".tile", has_text="Precision")).to_be_visible()
    expect(page.locator("main button")).to_have_count(0)


class TestThreeCamerasInARow:
    @pytest.fixture
    def site_file(self, site_file):
        camera = '[[cameras]]\nid = "end"\n'
        onward = '[[links]]\nfrom = "south"\nto = "end"\ntravel_time_s = [20, 80]\n'
        bridge = '[[links]]\nfrom = "north"\nto = "end"\ntravel_time_s = [40, 160]\n'
        site_file.write_text(site_file.read_text() + camera + onward + bridge)
        return site_file

    def test_a_bridge_points_to_its_route_and_a_dead_camera_makes_a_link_unknown(self, page, store):
        reports = []
        for vehicle in range(8):
            at_end = replace(report(vehicle, "north", 20 * vehicle + 80, f"end-{vehicle}"), camera="end")
            reports += [*trip(vehicle, 20 * vehicle), at_end]
        accept_and_drain(store, reports)
        open_view(page, "Network")
        expect(cells(page, "south → end").nth(1)).to_have_text("normal")
        expect(cells(page, "north → end").nth(1)).to_have_text("bridge")
        page.get_by_role("link", name="see its route").click()
        expect(page.locator(".tile").first).to_contain_text("80 s")

        open_view(page, "Network")
        focused = page.get_by_role("table").get_by_role("link", name="south → end")
        focused.focus()
        store.cameras.put_health({"end": CameraHealth(state="offline", error="no power")}, 600)
        expect(cells(page, "south → end").nth(1)).to_have_text("unknown")
        expect(focused).to_be_focused()
