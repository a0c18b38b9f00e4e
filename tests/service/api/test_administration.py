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
from resight_service.workers import builder
from tests.support import samples
from tests.support.programs import promtool
from tests.support.running import accept, drain, everything_stored, receive
from tests.support.samples import report, traffic


def test_a_deleted_report_is_nowhere_and_what_rested_on_it_is_revised(api, store, client):
    doomed = report(1, "north", 4, "doomed")
    others = [one for one in traffic(12) if one.id != "north-1"]
    accept(store, [doomed, *others])
    drain(store)
    api.put("/v1/reviews/south-1", json={"verdict": "confirm"})
    api.put("/v1/reviews/south-2", json={"verdict": "reject", "candidate": "doomed"})
    digest, before = store.reports.require("doomed").crop_digests[0], api.decisions()
    assert before["south-1"]["matched_report"] == "doomed"
    with api.events("status=matched") as socket:
        assert api.delete("/v1/reports/doomed").status_code == 204
        while (event := receive(socket))["type"] != "resight.reports.deleted":
            pass
    assert event["data"] == {"camera": "north", "report": "doomed"}

    held = everything_stored(client, store)
    assert [key for key, content in held.items() if digest in key + content] == []
    # Only the notice of the deletion, and the audit log, still say its id.
    named = {
        key.rpartition(":")[2]: count
        for key, content in held.items()
        if (count := (key + content).count("doomed"))
    }
    assert named == {"events": 1, "audit": 2}
    after = api.decisions()
    assert (after["south-1"]["status"], after["south-1"]["review"]) == ("unmatched", None)
    assert after["south-4"]["matched_report"] == "north-4"
    replayed, last = {}, api.get("/v1/status").json()["last_event_id"]
    with api.events("after=0") as socket:
        while last not in {one["id"] for one in replayed.values()}:
            event = receive(socket)
            replayed[event.get("subject")] = event
    assert {id: replayed[id]["data"]["decision"]["status"] for id in after} == {
        id: one["status"] for id, one in after.items()
    }
    assert api.delete("/v1/reports/doomed").status_code == 404


def test_a_cameras_data_is_deleted_and_what_comes_after_is_kept(api, store, client):
    accept(store, traffic(18))
    drain(store)
    assert api.delete("/v1/cameras/north/data").status_code == 202
    assert api.get("/v1/status").json()["backlog"] == 1
    accept(store, [report(30, "north", 200, "since"), report(30, "south", 240)])
    drain(store)
    assert [
        key
        for key, content in everything_stored(client, store).items()
        if re.search(r"north-\d", key + content)
    ] == []
    assert [(one["id"], one["matched_report"]) for one in api.get("/v1/matches").json()["items"]] == [
        ("south-30", "since")
    ]
    assert api.get("/v1/links/north/south/travel-times").json()["summary"]["count"] == 1
    assert api.delete("/v1/cameras/east/data").status_code == 422


def test_a_report_deleted_while_it_is_built_leaves_nothing(store, client, monkeypatch):
    sign = builder.signature

    def delete_meanwhile(encoding):
        Operations(store).erasure.delete_report("doomed")
        return sign(encoding)

    monkeypatch.setattr(builder, "signature", delete_meanwhile)
    accept(store, [report(1, "north", 0, "doomed")])
    drain(store)
    assert [
        key
        for key in everything_stored(client, store)
        if re.search("doomed|crop|identifiers:|signatures", key)
    ] == []


def test_a_dead_letter_is_listed_and_replayed(api, store, monkeypatch):
    accept(store, [report(1, "north", 0), replace(report(2, "north", 1), crops=(b"spoilt",))])
    with monkeypatch.context() as broken:
        broken.setattr(builder, "signature", lambda _: 1 / 0)
        drain(store)
    letters = api.get("/v1/dead-letters").json()["items"]
    assert [(one["report"], one["role"]) for one in letters] == [
        ("north-2", "builder"),
        ("north-1", "builder"),
    ]
    assert "ZeroDivisionError" in letters[1]["reason"]
    assert api.post("/v1/dead-letters/replay", params={"report": "north-1"}).json() == {"replayed": 1}
    accept(store, [report(1, "south", 40)])
    drain(store)
    assert api.decisions()["south-1"]["matched_report"] == "north-1"
    assert api.post("/v1/dead-letters/replay").json() == {"replayed": 1}
    drain(store)
    assert [one["report"] for one in api.get("/v1/dead-letters").json()["items"]] == ["north-2"]


def test_status_shows_memory_and_each_links_lag(api, store):
    accept(store, [report(1, "north", 0), report(1, "south", 40)])
    drain(store)
    accept(store, [report(2, "south", 100)])
    status = api.get("/v1/status").json()
    assert status["links"] == [{"from": "north", "to": "south", "lag_s": 60}]
    assert status["memory"]["used_bytes"] > 500_000
    drain(store)
    assert api.get("/v1/status").json()["links"][0]["lag_s"] == 0


def test_the_metrics_pass_prometheuss_checks(api, store):
    accept(store, [report(1, "north", 0)])
    text = api.get("/v1/metrics").text
    assert {"resight_backlog 1.0", 'resight_link_state{from="north",state="learning",to="south"} 1.0'} < set(
        text.splitlines()
    )
    promtool("check", "metrics", input=text)


def test_limits_are_met_with_a_problem_before_the_work(api, monkeypatch):
    assert api.put("/v1/reviews/x", content=b" " * 70_000).json()["code"] == "too_large"
    monkeypatch.setattr(submission, "MAX_REQUEST_PIXELS", 300_000)
    large = base64.b64encode(cv2.imencode(".png", np.zeros((400, 400), np.uint8))[1]).decode()
    items = [samples.submission(n, "north", n, image=large) for n in range(3)] + [
        samples.submission(3, "north", 3)
    ]
    results = api.post("/v1/reports/batch", json={"items": items}).json()["items"]
    assert [one.get("error", {}).get("retry") for one in results] == [None, True, True, None]
    monkeypatch.setattr(subscribing, "MAX_SUBSCRIBERS", 0)
    with pytest.raises(InvalidStatus, match="503"), api.events():
        pass
    monkeypatch.setattr(limits, "MAX_REQUESTS", 0)
    busy = api.get("/v1/status")
    assert (busy.status_code, busy.headers["Retry-After"]) == (503, "1")
