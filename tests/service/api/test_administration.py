"""Deleting data, dead letters, status, metrics and limits."""

import base64
import re
from dataclasses import replace

import cv2
import numpy as np
import pytest
from websockets.exceptions import InvalidStatus

from resight_service.api import limits
from resight_service.api.routes import subscribing
from resight_service.operations.site_operations import Operations
from resight_service.schemas import submission
from resight_service.storage.connection import now_ms
from resight_service.workers import builder
from tests.support import samples
from tests.support.programs import promtool
from tests.support.running import accept, accept_and_drain, drain, eventually, everything_stored, receive
from tests.support.samples import report, traffic


def test_a_deleted_report_is_nowhere_and_what_rested_on_it_is_revised(api, store, client):
    others = [other for other in traffic(12) if other.id != "north-1"]
    accept_and_drain(store, [report(1, "north", 4, "unwanted"), *others])
    api.put("/v1/reviews/south-1", json={"verdict": "confirm"})
    api.put("/v1/reviews/south-2", json={"verdict": "reject", "candidate": "unwanted"})
    crop_digest = store.reports.require("unwanted").crop_digests[0]
    assert api.decisions()["south-1"]["matched_report"] == "unwanted"

    with api.events("status=matched") as socket:
        assert api.delete("/v1/reports/unwanted").status_code == 204
        event = receive(socket)
        while event["type"] != "resight.reports.deleted":
            event = receive(socket)
    assert event["data"] == {"camera": "north", "report": "unwanted"}

    # Only the notice of the deletion, and the audit log, still hold its id.
    mentions = {}
    for key, content in everything_stored(client, store).items():
        assert crop_digest not in key + content
        if count := (key + content).count("unwanted"):
            mentions[key.rpartition(":")[2]] = count
    assert mentions == {"events": 1, "audit": 2}

    decisions = api.decisions()
    assert decisions["south-1"]["status"] == "unmatched"
    assert decisions["south-1"]["review"] is None
    assert decisions["south-4"]["matched_report"] == "north-4"
    last_events = last_event_of_each_subject(api)
    for report_id, decision in decisions.items():
        assert last_events[report_id]["data"]["decision"]["status"] == decision["status"]
    assert api.delete("/v1/reports/unwanted").status_code == 404


def last_event_of_each_subject(api):
    last_event_id = api.get("/v1/status").json()["last_event_id"]
    events = {}
    with api.events("after=0") as socket:
        while True:
            event = receive(socket)
            events[event.get("subject")] = event
            if event["id"] == last_event_id:
                return events


def test_a_cameras_data_is_deleted_and_what_comes_after_is_kept(api, store, client):
    accept_and_drain(store, traffic(18))
    assert api.delete("/v1/cameras/north/data").status_code == 202
    assert api.get("/v1/status").json()["backlog"] == 1
    # "After" is by Redis's clock, in whole milliseconds.
    requested_ms = now_ms(client)
    eventually(lambda: now_ms(client) > requested_ms)
    accept_and_drain(store, [report(30, "north", 200, "newer"), report(30, "south", 240)])

    for key, content in everything_stored(client, store).items():
        assert not re.search(r"north-\d", key + content), key
    (match,) = api.items("/v1/matches")
    assert match["id"] == "south-30"
    assert match["matched_report"] == "newer"
    assert api.get("/v1/links/north/south/travel-times").json()["summary"]["count"] == 1
    assert api.delete("/v1/cameras/east/data").status_code == 422


def test_a_report_deleted_while_it_is_built_leaves_nothing(store, client, monkeypatch):
    real_signature = builder.signature

    def delete_and_sign(encoding):
        Operations(store).erasure.delete_report("unwanted")
        return real_signature(encoding)

    monkeypatch.setattr(builder, "signature", delete_and_sign)
    accept_and_drain(store, [report(1, "north", 0, "unwanted")])
    for key in everything_stored(client, store):
        assert not re.search("unwanted|crop|identifiers:|signatures", key)


def test_a_dead_letter_is_listed_and_replayed(api, store, monkeypatch):
    unreadable = replace(report(2, "north", 1), crops=(b"spoilt",))
    with monkeypatch.context() as patch:
        patch.setattr(builder, "signature", lambda _: 1 / 0)
        accept_and_drain(store, [report(1, "north", 0), unreadable])
    letters = api.items("/v1/dead-letters")
    assert [letter["report"] for letter in letters] == ["north-2", "north-1"]
    assert [letter["role"] for letter in letters] == ["builder", "builder"]
    assert "ZeroDivisionError" in letters[1]["reason"]

    assert api.post("/v1/dead-letters/replay", params={"report": "north-1"}).json() == {"replayed": 1}
    accept_and_drain(store, [report(1, "south", 40)])
    assert api.decisions()["south-1"]["matched_report"] == "north-1"

    assert api.post("/v1/dead-letters/replay").json() == {"replayed": 1}
    drain(store)
    assert [letter["report"] for letter in api.items("/v1/dead-letters")] == ["north-2"]


def test_status_shows_memory_and_each_links_lag(api, store):
    accept_and_drain(store, [report(1, "north", 0), report(1, "south", 40)])
    accept(store, [report(2, "south", 100)])
    status = api.get("/v1/status").json()
    assert status["links"] == [{"from": "north", "to": "south", "lag_s": 60}]
    assert status["memory"]["used_bytes"] > 500_000
    drain(store)
    assert api.get("/v1/status").json()["links"][0]["lag_s"] == 0


def test_the_metrics_pass_prometheuss_checks(api, store):
    accept(store, [report(1, "north", 0)])
    text = api.get("/v1/metrics").text
    assert "resight_backlog 1.0" in text.splitlines()
    assert 'resight_link_state{from="north",state="learning",to="south"} 1.0' in text.splitlines()
    promtool("check", "metrics", input=text)


def test_a_route_that_takes_no_picture_refuses_a_large_body(api):
    assert api.put("/v1/reviews/x", content=b" " * 70_000).json()["code"] == "too_large"


def test_pictures_beyond_a_batchs_pixel_budget_may_be_sent_again(api, monkeypatch):
    monkeypatch.setattr(submission, "MAX_REQUEST_PIXELS", 300_000)
    _, large_png = cv2.imencode(".png", np.zeros((400, 400), np.uint8))
    large_image = base64.b64encode(large_png).decode()
    items = [samples.submission(n, "north", n, image=large_image) for n in range(3)]
    items.append(samples.submission(3, "north", 3))
    results = api.post("/v1/reports/batch", json={"items": items}).json()["items"]
    assert [result.get("error", {}).get("retry") for result in results] == [None, True, True, None]


def test_too_many_subscribers_or_requests_are_refused(api, monkeypatch):
    monkeypatch.setattr(subscribing, "MAX_SUBSCRIBERS", 0)
    with pytest.raises(InvalidStatus, match="503"), api.events():
        pass
    monkeypatch.setattr(limits, "MAX_REQUESTS", 0)
    response = api.get("/v1/status")
    assert response.status_code == 503
    assert response.headers["Retry-After"] == "1"
