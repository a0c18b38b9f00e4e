"""The statistics as the API gives them, from matches that are given rather than found."""

import csv
import io
import uuid
from dataclasses import replace
from datetime import timedelta

import pytest
from fastapi import HTTPException

from resight.site import Site
from resight_service.api.answers import CHUNK_BYTES
from resight_service.api.query_memory import MB, QueryMemory, Reservation
from resight_service.storage import Store
from resight_service.storage.keys import Keys
from resight_service.storage.passes import pass_member
from resight_service.workers.link_monitor import assess_conditions
from tests.core.analytics.given_matches import SECOND, repeated, reports_and_decisions, site_of
from tests.support.history import NOW_S, expire, fill
from tests.support.running import NOW, FakeClock, api_on

# NOW_S is noon UTC on Monday 1 June 2026, which is 21:00 in Tokyo.
BUS = {"vehicle_class": "bus"}
TURNING_CAR = {"vehicle_class": "car", "entry_line": "west", "exit_line": "east"}


@pytest.fixture
def open_store(redis_url):
    """A function that opens a site's store, under one name for the whole test."""
    name = uuid.uuid4().hex
    stores = []

    def open_for(site):
        stores.append(
            Store(redis_url, Site(name=name, time_zone="Asia/Tokyo", cameras=site.cameras, links=site.links))
        )
        return stores[-1]

    yield open_for
    for store in stores:
        store.close()


def at(time_s):
    return (NOW + timedelta(seconds=time_s)).isoformat()


def csv_rows(api, path, **parameters):
    response = api.get(path, params={**parameters, "format": "csv"})
    assert response.status_code == 200, response.text
    return list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"))))


def flows_and_their_journeys(api, **parameters):
    """Return each flow's count, having checked that both lists of its journeys have just so many."""
    counts = {}
    for flow in api.get("/v1/origin-destination", params=parameters).json()["flows"]:
        query = {**parameters, "origin": flow["origin"], "destination": flow["destination"]}
        listed = {journey["id"] for journey in api.get("/v1/journeys", params=query).json()["items"]}
        assert listed == {row["journey"] for row in csv_rows(api, "/v1/journeys", **query)}
        assert len(listed) == flow["count"]
        counts[flow["origin"] + flow["destination"]] = flow["count"]
    assert len(api.get("/v1/journeys", params=parameters).json()["items"]) == sum(counts.values())
    return counts


def assess_until(store, link, minutes):
    for minute in minutes:
        last = store.conditions.get([link])[link]
        assess_conditions(store, store.site.links_by_key[link], round(NOW_S + 60 * minute) * SECOND, last)


def test_a_flows_journeys_are_those_that_it_counted(open_store, client):
    store = open_store(site_of("ab", "bc", "cb"))
    # The last journey goes back and forth for longer than the margin that is loaded with a period.
    long_journey = [("a", -7000), *(("bc"[step % 2], -6500 + 500 * step) for step in range(12))]
    fill(
        store,
        client,
        [
            [("a", -7230), ("b", -7190)],  # begins before the period, and ends in it
            [("a", -7220), ("b", -7180)],
            [("a", -7100, BUS), ("b", -7060)],
            [("a", -6910), ("b", -6870)],  # begins in it, and ends after it
            [("a", -6900), ("b", -6860)],
            [("b", -7150), ("c", -7100)],
            long_journey,
        ],
    )
    period = {"since": at(-7200), "until": at(-6900)}
    with api_on(store) as api:
        assert flows_and_their_journeys(api, **period) == {"ab": 2, "ac": 1, "bc": 1}
        assert flows_and_their_journeys(api, hours="19-19:05") == {"ab": 2, "ac": 1, "bc": 1}
        assert flows_and_their_journeys(api, **period, **{"class": "bus"}) == {"ab": 1}


def test_a_journey_whose_start_has_expired_is_listed_but_under_no_origin(open_store, client):
    store = open_store(site_of("ab", "bc"))
    fill(store, client, [[("a", -900), ("b", -860), ("c", -820)], [("b", -700), ("c", -660)]])
    expire(store, client, ["0-0"])
    with api_on(store) as api:
        flows = api.get("/v1/origin-destination").json()["flows"]
        assert {flow["origin"]: flow["count"] for flow in flows} == {"a": 1, "b": 1}
        for query, expected in (
            ({}, {"0-1": True, "1-0": False}),
            ({"destination": "c", "until": at(-800)}, {"0-1": True}),
            ({"origin": "b", "destination": "c"}, {"1-0": False}),
        ):
            listed = api.get("/v1/journeys", params=query).json()["items"]
            assert {journey["id"]: journey["is_partial"] for journey in listed} == expected
            rows = csv_rows(api, "/v1/journeys", **query)
            assert {row["journey"]: row["is_partial"] == "True" for row in rows} == expected


@pytest.mark.parametrize("links_left", [["ab", "cd"], ["ab"]], ids=["link", "link-and-camera"])
def test_a_removed_link_keeps_its_past_in_every_list_and_table(links_left, open_store, client):
    journeys = repeated([[("a", 0), ("b", 40), ("c", 80)]], [-900, -800, -700])
    fill(open_store(site_of("ab", "bc")), client, journeys)
    with api_on(open_store(site_of(*links_left))) as api:
        assert flows_and_their_journeys(api) == {"ac": 3}
        assert [row["camera"] for row in csv_rows(api, "/v1/journeys")] == ["a", "b", "c"] * 3
        assert len(api.items("/v1/matches")) == len(csv_rows(api, "/v1/matches")) == 6
        assert len(api.items("/v1/matches?to=c")) == 3
        assert api.get("/v1/routes/travel-times?camera=a&camera=b").json()["summary"]["count"] == 3


def test_dead_cameras_lower_the_coverage_and_end_the_condition(open_store, client):
    store = open_store(site_of("ab"))
    fill(store, client, repeated([[("a", -40), ("b", 0)]], range(-4200, -37 * 60 + 1, 20)))
    for camera in "ab":  # their gateways' heartbeats
        store.cameras.add_watched(camera, [(round(NOW_S - 4300) * SECOND, round(NOW_S - 37 * 60) * SECOND)])
    assess_until(store, ("a", "b"), [-37])

    clock = FakeClock(NOW - timedelta(minutes=36))
    with api_on(store, clock=clock) as api:
        assert api.items("/v1/links")[0]["condition"]["state"] == "normal"
        clock.advance(36 * 60)
        condition = api.items("/v1/links")[0]["condition"]
        assert (condition["state"], condition["median_s"], condition["usual_s"]) == ("unknown", None, 40)

        for path in ("/v1/volumes", "/v1/travel-times"):
            summary = api.get(path, params={"since": at(-3600)}).json()["items"][0]["summary"]
            assert summary["coverage"] == round(23 / 60, 3)
        last_half_hour = api.get("/v1/volumes", params={"since": at(-1800)}).json()["items"][0]["summary"]
        assert (last_half_hour["coverage"], last_half_hour["count"]) == (0, None)


@pytest.mark.parametrize(("days_ago", "reason"), [(0, "camera_outage"), (4000, "not_surveyed")])
def test_a_long_silence_is_an_outage_of_live_gateways_but_a_break_in_old_footage(
    days_ago, reason, open_store, client
):
    store = open_store(site_of("ab"))
    starts_s = [60 * minute - 3600 * hours - 86_400 * days_ago for hours in (10, 1) for minute in range(59)]
    fill(store, client, repeated([[("a", 0), ("b", 40)]], starts_s))
    with api_on(store) as api:
        hours = api.get("/v1/links/a/b/travel-times?interval_s=3600").json()["intervals"]
    assert [hour["unknown"] for hour in hours] == [None, *[reason] * 8, None]


@pytest.mark.parametrize(
    ("gap_s", "heartbeats", "coverage"),
    [(50, False, 0), (300, True, 0), (300, False, 1)],
    ids=["busy", "heartbeats", "thin"],
)
def test_a_silence_of_all_gateways_is_judged_alike_in_every_period(
    gap_s, heartbeats, coverage, open_store, client
):
    store = open_store(site_of("ab", "bc"))
    for start_s in (-5 * 3600, -3600):  # with three silent hours between
        for camera in "abc" if heartbeats else "":
            start_us = round(NOW_S + start_s) * SECOND
            store.cameras.add_watched(camera, [(start_us, start_us + 3600 * SECOND)])
    starts_s = [*range(-16_000, -14_500, gap_s), *range(-3600, -2500, gap_s)]
    fill(store, client, repeated([[("a", 0), ("b", 40), ("c", 80)]], starts_s))
    middle_hour = "2026-06-01 18:00:00+09:00"
    with api_on(store) as api:
        for since_hours, until_hours in ((-5, 0), (-3, 0), (-5, -2), (-3, -2)):
            period = {"since": at(3600 * since_hours), "until": at(3600 * until_hours), "interval_s": 3600}
            for path in ("/v1/volumes", "/v1/origin-destination"):
                rows = csv_rows(api, path, **period)
                coverages = [float(row["coverage"]) for row in rows if row["start"] == middle_hour]
                assert coverages == [coverage] * 3, (path, period)


@pytest.mark.parametrize("is_archived", [False, True])
def test_reports_that_wait_to_be_matched_are_no_collapse(is_archived, open_store, client):
    store = open_store(site_of("ab"))
    fill(store, client, repeated([[("a", 0), ("b", 40)]], range(-1200, -550, 10)))
    if is_archived:
        expire(store, client, ["0-0"])
    later, _ = reports_and_decisions(
        store.site, repeated([[("a", NOW_S), ("b", NOW_S + 40)]], range(-550, -40, 2))
    )
    store.reports.add([replace(report, id=f"new-{report.id}", crops=(b"crop",)) for report in later])
    with api_on(store) as api:
        intervals = api.get("/v1/links/a/b/travel-times").json()["intervals"]
    assert [one["unknown"] for one in intervals] == [None, None, None, "too_few_samples"]
    assert [one["match_rate"] for one in intervals] == [1, 1, 1, None]


@pytest.mark.parametrize(
    ("stream_reported", "since_days", "hours"),
    [(False, -100, 0.25), (True, -100, 750), (False, -90, 750)],
    ids=["old-footage", "dead-stream", "after-the-data"],
)
def test_an_open_period_is_not_refused_for_the_time_without_data(
    stream_reported, since_days, hours, open_store, client
):
    site = site_of("ab")
    stream = site_of("cd", source="rtsp://camera/").cameras[0]
    store = open_store(Site(cameras=[*site.cameras, stream], links=site.links))
    journeys = [[("a", 0), ("b", 40)], [("c" if stream_reported else "a", 900)]]
    fill(store, client, repeated(journeys, [-100 * 86_400]))
    with api_on(store) as api:
        answer = api.get("/v1/travel-times", params={"since": at(since_days * 86_400), "interval_s": 900})
    assert answer.json()["items"][0]["summary"]["end"][:16] == at(since_days * 86_400 + 3600 * hours)[:16]


@pytest.mark.parametrize("other_road", ["matched", "unmatched"])
def test_a_jam_at_a_merge_is_slow_and_a_bridge_is_named(other_road, open_store, client):
    store = open_store(site_of("ac", "bc", "cd", bridges=["ad"]))
    free = repeated([[("a", 0), ("c", 50), ("d", 90)]], range(-1500, -900, 8))
    jammed = repeated([[("a", 0), ("c", 200), ("d", 240)]], range(-900, -240, 40))
    other = [("b", 0), ("c", 40)] if other_road == "matched" else [("c", 40)]
    fill(store, client, free + jammed + repeated([other], range(-1500, -40, 5)))
    for link in ("ac", "ad"):
        assess_until(store, tuple(link), [-20, -2])
    with api_on(store) as api:
        links = {link["from"] + link["to"]: link for link in api.items("/v1/links")}
    assert (links["ac"]["condition"]["state"], links["ac"]["condition"]["median_s"]) == ("slow", 200)
    assert (links["ad"]["condition"]["state"], links["ad"]["route"]) == ("bridge", ["a", "c", "d"])


def test_every_table_obeys_one_filter_in_json_and_in_csv(open_store, client):
    first = "high/road"
    store = open_store(site_of((first, "b"), lines={"west": [[0, 0], [0, 9]], "east": [[9, 0], [9, 9]]}))
    # In Tokyo these are Sunday 20:00, and Monday 08:00 and 20:00.
    starts_s = [-25 * 3600, -13 * 3600, -3600]
    vehicles = [
        [(first, 0, TURNING_CAR), ("b", 40)],
        [(first, 5, TURNING_CAR), ("b", 45)],
        [(first, 9, BUS), ("b", 70)],
    ]
    fill(store, client, repeated(vehicles, starts_s))
    cases = [
        ({}, 9),
        ({"since": "2026-06-01"}, 6),
        ({"until": "2026-06-01"}, 3),
        ({"until": "2026-06-01", "time_zone": "UTC"}, 6),
        ({"weekdays": "mon", "hours": "20-21"}, 3),
        ({"hours": "20-21", "class": "car"}, 4),
        ({"class": ["bus", "tram"]}, 3),
    ]
    with api_on(store) as api:
        for chosen, count in cases:
            hourly = {**chosen, "interval_s": 3600}
            at_first = {**hourly, "camera": first}
            link_times = f"/v1/links/{first}/b/travel-times"
            assert api.get(link_times, params=hourly).json()["summary"]["count"] == count
            for path in ("/v1/volumes", "/v1/movements"):
                assert api.get(path, params=at_first).json()["items"][0]["summary"]["count"] == count
                assert sum(int(row["count"] or 0) for row in csv_rows(api, path, **at_first)) == count
            for path in (link_times, "/v1/origin-destination"):
                assert sum(int(row["count"]) for row in csv_rows(api, path, **hourly)) == count
            assert sum(flows_and_their_journeys(api, **chosen).values()) == count
            listed = [match["id"] for match in api.get("/v1/matches", params=chosen).json()["items"]]
            assert [row["id"] for row in csv_rows(api, "/v1/matches", **chosen)] == listed
            assert len(listed) == count
        for mistake in (
            {"hours": "7"},
            {"weekdays": "work"},
            {"since": "2026-02-30"},
            {"since": "2026-06-01T00:00"},
        ):
            assert api.get("/v1/volumes", params=mistake).status_code == 422


def test_a_query_that_is_too_large_for_the_memory_is_refused_before_it_reads(open_store, client, monkeypatch):
    store = open_store(site_of("ab"))
    fill(store, client, repeated([[("a", 0), ("b", 40)]], [*range(-3 * 86_400, -3 * 86_400 + 900, 30), -600]))
    monkeypatch.setattr("resight_service.api.periods.REPORT_BYTES", 10_000_000)  # so that 30 reports fit
    with api_on(store) as api:
        assert api.get("/v1/volumes?camera=a").json()["items"][0]["summary"]["count"] == 1  # the last day
        monkeypatch.setattr(store.history, "passes", None)
        for path in ("travel-times", "origin-destination", "study", "peak-hours", "profile"):
            problem = api.get(f"/v1/{path}", params={"since": at(-4 * 86_400)}).json()
            assert (problem["status"], problem["code"]) == (422, "period_too_long")
            assert "query_memory_mb of 300" in problem["detail"]


def test_queries_that_do_not_fit_together_take_turns(monkeypatch):
    monkeypatch.setattr("resight_service.api.query_memory.WAIT_S", 0)
    memory = QueryMemory()
    first, second, third = (Reservation(memory, limit_mb=10) for _ in range(3))
    first.take(6, MB, "reports", "")
    second.take(4, MB, "reports", "")
    with pytest.raises(HTTPException, match="other queries"):
        third.take(1, 1, "reports", "")
    first.release()
    Reservation(memory, limit_mb=10).take(5, MB, "reports", "")
    assert memory.reserved_bytes == 9 * MB


def test_many_links_get_longer_intervals_and_a_large_answer_comes_whole(open_store, client, monkeypatch):
    store = open_store(site_of(*((f"a{number}", f"b{number}") for number in range(200))))
    fill(store, client, repeated([[("a0", 0), ("b0", 40)]], [-10 * 86_400, -60]))
    with api_on(store) as api:
        assert len(api.get("/v1/links/a0/b0/travel-times").json()["intervals"]) == 2880
        monkeypatch.setattr("resight_service.api.periods.USUAL_ROWS", 40_000)
        assert len(api.items("/v1/travel-times")[0]["intervals"]) == 11

        monkeypatch.setattr("resight_service.api.limits.SMALL_BODY_TIMEOUT_S", 0)  # as after a long query
        answer = api.get("/v1/travel-times?interval_s=28800")
        assert len(answer.content) == int(answer.headers["Content-Length"]) > CHUNK_BYTES
        assert [len(link["intervals"]) for link in answer.json()["items"]] == [31] * 200
        problem = api.get("/v1/volumes?interval_s=300").json()
        assert "over 1,000,000 rows" in problem["detail"]


def labels_at(store, camera):
    passes = store.history.observations([camera], (0, 2**62)).passes
    return [passes.labels[label] for label in passes.label]


def test_classes_and_lines_outlive_their_reports_and_go_with_the_archive(open_store, client):
    store = open_store(site_of("ab"))
    fill(store, client, [[("a", -9, TURNING_CAR)], [("a", -8)], [("a", -7, BUS)], [("a", -7, BUS)]])
    expected = [("car", "west", "east"), (None, None, None), ("bus", None, None), ("bus", None, None)]
    assert labels_at(store, "a") == expected

    expire(store, client, [f"{number}-0" for number in range(4)])
    assert labels_at(store, "a") == expected

    store.history.expire(before_ms=2)
    assert not client.keys(f"*{store.site.name}*archive*")


def test_the_classes_and_links_of_format_1_are_indexed_when_it_is_opened(open_store, client):
    store = open_store(site_of("ab"))
    fill(store, client, [[("a", -90, BUS), ("b", -50)]])
    keys = Keys(store.site.name)
    record = store.reports.require("0-0")
    client.delete(keys.passes("a"), keys.matched_links)
    client.zadd(keys.passes("a"), {pass_member(record, with_labels=False): record.time_us})
    client.set(keys.format, 1)

    reopened = open_store(site_of("ax"))

    assert labels_at(reopened, "a") == [("bus", None, None)]
    assert reopened.history.all_cameras() == ["a", "x", "b"]
