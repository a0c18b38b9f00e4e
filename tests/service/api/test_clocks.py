"""What wrong clocks do to the service, and what late gateways and old footage must not do."""

from contextlib import closing
from types import SimpleNamespace
from unittest.mock import patch

import duckdb
import pytest

from resight.site import read_site
from resight_service.operations.site_operations import Operations
from resight_service.storage import Store
from resight_service.storage.records import CameraStateChanged, LinkStateChanged
from resight_service.telemetry import clock
from tests.support.history import write_files
from tests.support.live_road import LiveRoad, at
from tests.support.running import FakeClock, accept_and_drain, api_on, drain
from tests.support.samples import START, report, submission, traffic

HOUR_S = 3600
STRAY_S = 55 * 60
SETTLE_S = 240  # until the link is ready, and has its usual figures


@pytest.fixture
def api_clock(monkeypatch):
    """The one clock of the API and the workers."""
    fake = FakeClock(START)
    monkeypatch.setattr(clock, "time", SimpleNamespace(time_ns=lambda: fake.now_us() * 1000))
    return fake


@pytest.fixture
def store(redis_url, site_file, tmp_path, request):
    """It has a blob store only if a test asks for one, as no mover runs to finish deletions there."""
    data_dir = tmp_path if getattr(request, "param", None) else None
    with closing(Store(redis_url, read_site(site_file), data_dir)) as store:
        yield store


@pytest.fixture
def road(api, store, api_clock):
    road = LiveRoad(api, store, api_clock)
    road.run(SETTLE_S)
    assert condition(api)["state"] == "normal"
    return road


def condition(api):
    (link,) = api.items("/v1/links")
    return link["condition"]


def camera(api, name):
    return next(one for one in api.items("/v1/cameras") if one["id"] == name)


def changes(store, kind):
    return [event.change for event in store.events.since(0) if isinstance(event.change, kind)]


def clock_errors_announced(store):
    return [(change.camera, change.health.clock_error_s) for change in changes(store, CameraStateChanged)]


def travel_times(api, since_s, until_s):
    period = {"since": at(since_s), "until": at(until_s)}
    return api.get("/v1/links/north/south/travel-times", params=period).json()["summary"]


def volumes(api, name, since_s, until_s):
    period = {"camera": name, "since": at(since_s), "until": at(until_s), "interval_s": 60}
    (series,) = api.get("/v1/volumes", params=period).json()["items"]
    return series["intervals"]


def shared_times(api):
    """All that one report could move."""
    status = api.get("/v1/status").json()
    return {
        "now": status["newest_time"],
        "lags": status["links"],
        "cameras": [one["last_report_time"] for one in api.items("/v1/cameras")],
        "links": api.items("/v1/links"),
    }


def default_period(api):
    return api.get("/v1/links/north/south/travel-times").json()["summary"]


def test_a_report_from_the_future_moves_nothing_shared(api, store, api_clock):
    # The first gateway has yet to deliver, so a link that stopped waiting for it would see no matches.
    api_clock.advance(300)
    accept_and_drain(store, [one for one in traffic(40) if one.camera == "south"])
    before = (shared_times(api), default_period(api))

    stray = submission(99, "south", 300 + STRAY_S)
    assert api.post("/v1/reports", json=stray).status_code == 202
    drain(store)
    assert (shared_times(api), default_period(api)) == before
    stored = api.get(f"/v1/reports/{stray['id']}").json()
    assert (stored["wrong_clock"], stored["decision"]["status"]) == (True, "unmatched")

    assert api.delete(f"/v1/reports/{stray['id']}").status_code == 204
    with (
        closing(Store(store.url, store.site)) as again,
        api_on(again, clock=api_clock) as restarted,
    ):
        drain(again)
        assert (shared_times(restarted), default_period(restarted)) == before
    assert changes(store, LinkStateChanged) == []
    api.post("/v1/reports", json=submission(30, "north", 120))
    assert not api.get("/v1/reports/north-30").json()["late"]


def test_a_stray_report_in_old_footage_moves_no_shared_time_but_a_second_one_does(api, store, api_clock):
    api_clock.advance(24 * HOUR_S)
    accept_and_drain(store, traffic(30))
    before = shared_times(api)

    accept_and_drain(store, [report(90, "south", STRAY_S)])
    assert shared_times(api) == before
    accept_and_drain(store, [report(0, "north", 0)])
    assert not api.get("/v1/reports/north-0").json()["late"]

    accept_and_drain(store, [report(91, "south", STRAY_S + 5)])
    assert shared_times(api)["now"] == at(STRAY_S + 5).replace("+00:00", "Z")


def test_deleting_a_report_takes_back_the_times_that_it_moved(api, store, api_clock):
    api_clock.advance(48 * HOUR_S)
    accept_and_drain(store, traffic(40))
    before = shared_times(api)

    accept_and_drain(store, [report(90, "south", 48 * HOUR_S)])  # it is on time, so it is believed
    assert condition(api)["state"] == "unknown"
    api.delete("/v1/reports/south-90")
    drain(store)
    after = shared_times(api)
    assert condition(api)["state"] == "normal"
    assert after["links"][0]["condition_time"] == before["links"][0]["condition_time"]
    assert after | {"links": None} == before | {"links": None}


@pytest.mark.slow
@pytest.mark.parametrize("store", ["with blobs"], indirect=True)
def test_a_step_back_of_an_hour_is_flagged_and_spoils_no_past_figures(api, store, road):
    road.pause(HOUR_S)
    good_hour = (travel_times(api, 0, SETTLE_S), volumes(api, "south", 0, SETTLE_S))
    assert good_hour[0]["median_s"] == pytest.approx(42, abs=2)
    road.run(90)

    road.clock_error_s["south"] = lambda _: -HOUR_S - 240
    stepped_s = road.now_s
    road.run(180)
    south = camera(api, "south")
    assert south["clock_error_s"] == -HOUR_S - 240
    assert "3840 s behind" in south["warnings"][0]
    assert camera(api, "north")["clock_error_s"] is None
    assert 'resight_camera_clock_error_seconds{camera="south"} -3840.0' in api.get("/v1/metrics").text
    assert condition(api)["state"] == "unknown"
    assert (travel_times(api, 0, SETTLE_S), volumes(api, "south", 0, SETTLE_S)) == good_hour

    # Its heartbeats say that it watched, but it counted nothing.
    api.post("/v1/heartbeats", json={"camera": "south", "watching_since": at(0)})
    assert volumes(api, "south", stepped_s + 30, stepped_s + 90)[0]["coverage"] == 0

    del road.clock_error_s["south"]
    put_right_s = road.now_s
    road.run(420)
    assert camera(api, "south")["warnings"] == []
    assert [error_s for _, error_s in clock_errors_announced(store)] == [-3840, -3840, None]
    assert condition(api)["state"] == "normal"
    assert travel_times(api, put_right_s, road.now_s)["match_rate"] > 0.9
    assert changes(store, LinkStateChanged) == []

    # The reports that were set aside stay out of the files, and out of the rows of expired reports.
    counted = sum(not one["wrong_clock"] for one in api.items("/v1/reports?limit=1000"))
    kept_s = store.site.retention.reports_s
    write_files(store)
    with patch.object(store.arrivals, "now_ms", return_value=store.arrivals.now_ms() + 1000 * kept_s):
        while Operations(store).retention.sweep():
            pass
    assert api.items("/v1/reports") == []
    assert volumes(api, "south", 0, SETTLE_S) == good_hour[1]
    write_files(store)
    files = store.blobs.folder / "history/*/*.parquet"
    assert duckdb.sql(f"select count(*) from '{files}'").fetchall() == [(counted,)]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "error_s"), [("south", 30), ("north", -30)])
def test_a_drift_that_lengthens_the_trips_is_flagged_and_is_no_jam(api, store, road, name, error_s):
    road.clock_error_s[name] = lambda true_s: error_s * min(1, (true_s - SETTLE_S) / 120)
    road.run(390)
    assert camera(api, name)["clock_error_s"] == pytest.approx(error_s, abs=4)
    assert [flagged for flagged, _ in clock_errors_announced(store)] == [name]
    assert condition(api)["state"] == "unknown"
    assert changes(store, LinkStateChanged) == []
    assert max(one["travel_time_s"] for one in api.decisions().values() if one["matched_report"]) < 48 + 15


@pytest.mark.slow
def test_a_late_gateway_that_catches_up_is_no_wrong_clock_and_a_jam_is_still_seen(api, store, road):
    road.lateness_s["north"] = lambda true_s: min(30, max(0, 480 - true_s))
    road.run(240)
    road.extra_travel_s = 30
    road.run(330)
    assert clock_errors_announced(store) == []
    assert not any(one["wrong_clock"] for one in api.items("/v1/reports?limit=1000"))
    assert travel_times(api, SETTLE_S, 480)["match_rate"] == 1
    assert condition(api)["state"] == "slow"


def test_a_live_cameras_report_from_years_ago_stretches_no_period(api, store, api_clock):
    road = LiveRoad(api, store, api_clock)
    road.run(60)
    api.post("/v1/reports", json=submission(99, "north", 0, time="2000-01-01T00:00:30Z"))
    road.run(150)
    assert default_period(api)["start"].startswith("2026-01-05T08:00")
    assert clock_errors_announced(store) == []


def test_if_all_cameras_go_ahead_together_it_is_the_services_clock_that_is_wrong(api, store, api_clock):
    road = LiveRoad(api, store, api_clock)
    road.run(120)
    road.clock_error_s = dict.fromkeys(("north", "south"), lambda _: 40)
    road.run(90)
    assert clock_errors_announced(store) == []
    assert "ahead of the service's" in camera(api, "north")["warnings"][0]
    assert not any(one["wrong_clock"] for one in api.items("/v1/reports?limit=1000"))


def test_a_clock_that_is_far_ahead_from_the_start_is_flagged_until_its_check_is_off(
    api, store, api_clock, site_file
):
    accept_and_drain(store, [report(vehicle, "south", STRAY_S + vehicle) for vehicle in range(5)])
    Operations(store).clock_checks.check()
    assert camera(api, "south")["clock_error_s"] == STRAY_S + 2
    accept_and_drain(store, [report(1, "north", 0)])
    refusal = api.put("/v1/reviews/south-1", json={"verdict": "confirm", "candidate": "north-1"})
    assert "wrong clock" in refusal.json()["detail"]

    site_file.write_text(site_file.read_text().replace('id = "south"', 'id = "south"\ncheck_clock = false'))
    unchecked = store.with_site(read_site(site_file))
    Operations(unchecked).clock_checks.check()
    accept_and_drain(unchecked, [report(9, "south", STRAY_S)])
    assert camera(api, "south")["clock_error_s"] is None
    assert not api.get("/v1/reports/south-9").json()["wrong_clock"]
