"""Journeys, statistics, search and review, through the real pipeline."""

import base64
import csv
import io
import statistics
import zipfile
from dataclasses import replace

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from resight.datasets.labelled import load_vehicles
from resight.imaging.crops import encode_crop
from resight_service.storage.records import LinkStateChanged
from tests.support.running import KEY, accept, drain, receive
from tests.support.samples import crop, report, traffic

THIRD_CAMERA = """
[[cameras]]
id = "east"
[[links]]
from = "south"
to = "east"
travel_time_s = [20, 400]
length_m = 400
[[links]]
from = "north"
to = "east"
travel_time_s = [40, 160]
length_m = 1000
"""


@pytest.fixture
def site_file(site_file):
    site_file.write_text(site_file.read_text() + THIRD_CAMERA)
    return site_file


def push(store, *reports):
    accept(store, reports)
    drain(store)


def east(vehicle, time_s):
    return replace(report(vehicle, "north", time_s, f"east-{vehicle}"), camera="east")


def route_of(api, report_id):
    return [step["id"] for step in api.get(f"/v1/journeys/{report_id}").json()["steps"]]


def trips(api):
    return api.get("/v1/links/north/south/travel-times").json()["summary"]["count"]


def test_a_journey_chains_its_reports_and_bridges_a_camera_that_missed_it(api, store):
    push(
        store, report(1, "north", 0), east(1, 90), report(2, "north", 5), report(2, "south", 45), east(2, 85)
    )
    assert route_of(api, "south-2") == ["north-2", "south-2", "east-2"]
    bridged = api.get("/v1/journeys/north-1").json()
    assert (
        bridged["travel_time_s"],
        bridged["steps"][1]["missed_cameras"],
        bridged["steps"][1]["speed_kmh"],
    ) == (90, ["south"], 40)
    assert [one["id"] for one in api.get("/v1/journeys").json()["items"]] == ["north-1", "north-2"]
    assert [one["id"] for one in api.get("/v1/journeys?min_steps=3&origin=north").json()["items"]] == [
        "north-2"
    ]
    rows = csv.DictReader(io.StringIO(api.get("/v1/journeys?format=csv").content.decode("utf-8-sig")))
    assert [row["missed_cameras"] for row in rows] == ["", "south", "", "", ""]

    push(store, report(1, "south", 41))
    assert route_of(api, "east-1") == ["north-1", "south-1", "east-1"]
    assert api.get("/v1/links/north/east/travel-times").json()["summary"]["count"] == 0
    assert (
        api.get("/v1/routes/travel-times?camera=north&camera=south&camera=east").json()["summary"]["count"]
        == 2
    )


def test_the_statistics_agree_with_the_matches(api, store):
    empty = api.get("/v1/links/north/south/travel-times").json()
    assert (empty["summary"]["unknown"], empty["summary"]["median_s"], empty["intervals"]) == (
        "too_few_samples",
        None,
        [],
    )
    assert api.get("/v1/origin-destination").json()["flows"] == []
    push(store, *traffic(30))
    times_s = sorted(match["travel_time_s"] for match in api.get("/v1/matches").json()["items"])
    result = api.get("/v1/links/north/south/travel-times?interval_s=60").json()
    assert (result["summary"]["count"], result["summary"]["median_s"]) == (
        len(times_s),
        statistics.median(times_s),
    )
    assert sum(one["count"] for one in result["intervals"]) == len(times_s)
    minute = {"since": "2026-01-05T08:01:00Z", "until": "2026-01-05T08:02:00Z"}
    assert (
        api.get("/v1/travel-times", params=minute).json()["items"][0]["summary"]["count"]
        == result["intervals"][1]["count"]
    )
    assert api.get("/v1/volumes?camera=north").json()["items"][0]["summary"]["count"] == 25
    table = api.get("/v1/origin-destination").json()
    assert (table["flows"][0]["count"], table["cameras"][0]["unmatched"]["count"]) == (
        len(times_s),
        25 - len(times_s),
    )
    for route in ("travel-times", "volumes", "origin-destination", "journeys"):
        exported = api.get(f"/v1/{route}?format=csv&time_zone=Asia/Tokyo")
        assert (exported.headers["Content-Type"], "2026-01-05 17:00:04+09:00" in exported.text) == (
            "text/csv; charset=utf-8",
            True,
        )


@pytest.mark.parametrize(
    ("query", "status", "cause"),
    [
        ("links/south/north/travel-times", 404, "no link from 'south' to 'north'"),
        ("travel-times?time_zone=Mars", 422, "unknown time zone"),
        ("volumes?interval_s=7", 422, "divide a day"),
        ("volumes?since=2026-01-02T00:00:00Z&until=2026-01-01T00:00:00Z", 422, "before 'until'"),
        ("volumes?since=1990-01-01T00:00:00Z&until=2100-12-31T00:00:00Z", 422, "shorten it"),
        ("volumes?until=9999-12-31T23:59:59Z&format=csv&time_zone=Asia/Tokyo", 422, "between 1970 and 2200"),
        ("journeys/nobody", 404, "no report 'nobody'"),
    ],
)
def test_a_bad_question_is_named(query, status, cause, api):
    answer = api.get(f"/v1/{query}")
    assert (answer.status_code, cause in answer.json()["detail"]) == (status, True)


def test_a_link_that_turns_slow_and_then_stops_matching_says_so(api, store):
    reports = []
    for n in range(90):
        reports += [
            report(n, "south", 20 * n),
            east(n if n < 55 else n + 500, 20 * n + (40 if n < 25 else 120)),
        ]
    push(store, *sorted(reports, key=lambda one: one.time_us))
    with api.events("after=0&topic=link&camera=south") as socket:
        events = [receive(socket)["data"] for _ in range(2)]
    assert [(event["previous_state"], event["state"]) for event in events] == [
        ("normal", "slow"),
        ("slow", "not_matching"),
    ]
    assert (events[0]["median_s"], events[0]["usual_s"]) == pytest.approx((120, 40), abs=2)
    assert api.get("/v1/links?from=south").json()["items"][0]["condition"]["state"] == "not_matching"


def test_a_late_gateway_raises_no_alarm(api, store):
    push(
        store,
        *(one for n in range(40) for one in (report(n, "north", 6 * n), report(n, "south", 6 * n + 40))),
    )
    push(store, *(report(n, "south", 6 * n + 40) for n in range(40, 110)))
    push(store, *(report(n, "north", 6 * n) for n in range(40, 110)))
    assert api.get("/v1/links?to=south").json()["items"][0]["condition"]["state"] == "normal"
    assert not any(isinstance(event.change, LinkStateChanged) for event in store.events.since(0))


def test_time_of_which_nothing_is_known_is_not_zero_vehicles(api, store):
    push(store, *traffic(6))
    api.post("/v1/heartbeats", json={"camera": "south"})  # today's, long after those reports
    assert len(api.get("/v1/travel-times?interval_s=900").json()["items"][0]["intervals"]) == 1
    for query in ("camera=north&since=2025-03-01T00:00:00Z&until=2025-03-02T00:00:00Z", "camera=east"):
        summary = api.get(f"/v1/volumes?{query}").json()["items"][0]["summary"]
        assert (summary["count"], summary["coverage"]) == (None, 0)


def test_rejecting_one_of_several_candidates_leaves_the_report_in_the_queue(api, store):
    push(store, *(report(1, "north", n, f"twin-{n}") for n in range(3)), report(1, "south", 40))
    api.put("/v1/reviews/south-1", json={"verdict": "reject", "candidate": "twin-0"})
    (waiting,) = api.get("/v1/reports?status=ambiguous&reviewed=false").json()["items"]
    assert (waiting["decision"]["review"], len(waiting["decision"]["candidates"])) == ("narrowed", 2)


def test_search_finds_a_vehicle_by_photo_or_by_report(api, store):
    photo = {"image": encode_crop(crop(7, "south"))}
    assert api.post("/v1/search", files=photo).json() == {"items": [], "searched": 0}
    push(store, *traffic(30))
    found = api.post("/v1/search", files=photo, data={"cameras": ["north", "east"], "limit": 3}).json()
    assert (found["searched"], len(found["items"]), found["items"][0]["report"]["id"]) == (25, 3, "north-7")
    assert len(found["items"][0]["evidence"]["patches"]) >= 2
    assert api.post("/v1/search", json={"report": "north-7"}).json()["items"][0]["report"]["id"] == "south-7"
    early = api.post("/v1/search", json={"report": "north-7", "until": "2026-01-05T08:00:08Z"}).json()
    assert [hit["report"]["id"] for hit in early["items"]] == ["north-1"]
    assert "either an 'image' or a 'report'" in api.post("/v1/search", json={}).json()["detail"]


def test_a_persons_word_wins_and_corrects_journeys_and_statistics(api, store):
    def rule(report_id, verdict, candidate=None):
        return api.put(f"/v1/reviews/{report_id}", json={"verdict": verdict, "candidate": candidate})

    push(store, *(report(n, camera, n + at) for n in (1, 2) for camera, at in (("north", 0), ("south", 40))))
    with api.events("topic=decision") as socket:
        reassigned = rule("south-1", "confirm", "north-2").json()["decision"]
        assert {receive(socket)["subject"] for _ in range(2)} == {"south-1", "south-2"}
    assert (reassigned["matched_report"], reassigned["probability"], reassigned["review"]) == (
        "north-2",
        1,
        "confirmed",
    )
    assert (route_of(api, "north-2"), route_of(api, "north-1"), trips(api)) == (
        ["north-2", "south-1"],
        ["north-1"],
        1,
    )

    push(store, report(1, "north", 3, "twin"), report(2, "south", 44, "rival"))
    assert api.decisions()["south-1"] == reassigned
    assert rule("south-2", "confirm", "north-2").status_code == 409
    assert "no link from 'south' to 'north'" in rule("north-1", "confirm", "south-1").json()["detail"]

    assert rule("south-1", "reject").json()["decision"]["status"] == "unmatched"
    assert rule("rival", "reject", "north-2").json()["decision"]["review"] == "rejected"
    assert rule("rival", "reject", "rival").status_code == rule("rival", "reject", "").status_code == 422
    assert api.decisions()["south-2"]["matched_report"] == "north-2"
    assert [one["id"] for one in api.get("/v1/reviews").json()["items"]] == ["rival", "south-1"]
    withdrawn = api.delete("/v1/reviews/south-1").json()["decision"]
    assert (withdrawn["status"], withdrawn["review"]) == ("ambiguous", None)
    assert [one["id"] for one in api.get("/v1/reports?status=ambiguous&reviewed=false").json()["items"]] == [
        "south-1"
    ]


def test_confirmed_matches_come_out_as_a_manifest_that_training_reads(api, store, tmp_path):
    push(store, *traffic(6))
    for number in (1, 2):
        api.put(f"/v1/reviews/south-{number}", json={"verdict": "confirm"})
    api.put("/v1/reviews/south-4", json={"verdict": "reject"})
    zipfile.ZipFile(io.BytesIO(api.get("/v1/training-set?from=north&to=south").content)).extractall(tmp_path)
    vehicles = load_vehicles(tmp_path / "manifest.csv", "north", "south")
    assert [(one.earlier[0].shape, one.later[0].shape) for one in vehicles] == [
        (crop(number, "north").shape, crop(number, "south").shape) for number in (1, 2)
    ]


def test_a_browser_can_give_its_key_as_a_subprotocol(api):
    def opened(key):
        offered = ["resight", f"key.{base64.urlsafe_b64encode(key.encode()).decode().rstrip('=')}"]
        return connect(f"ws://{api.base_url.netloc.decode()}/v1/events", subprotocols=offered, proxy=None)

    with opened(KEY) as socket:
        assert socket.subprotocol == "resight"
    with pytest.raises(InvalidStatus, match="401"):
        opened("wrong")
