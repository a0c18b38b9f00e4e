"""Pushing reports, one at a time and in batches."""

import base64
import textwrap
from datetime import timedelta

import pytest

from resight.imaging.crops import decode_crop
from resight_service.api import limits
from resight_service.schemas.submission import MAX_BATCH_ITEMS
from tests.support.running import NOW, drain
from tests.support.samples import START, submission

REPORT = submission(1, "north", 0)
JPEG = base64.b64decode(REPORT["image"])


def test_a_report_is_stored_and_then_decided(api, store):
    response = api.post("/v1/reports", json=REPORT)
    assert response.status_code == 202
    assert response.json() == {"id": "north-1"}
    assert api.get("/v1/reports/north-1").json()["decision"]["status"] == "pending"
    assert api.get("/v1/status").json()["backlog"] == 1
    drain(store)
    assert api.get("/v1/reports/north-1").json()["decision"]["status"] == "unmatched"
    assert api.get("/v1/status").json()["backlog"] == 0


@pytest.mark.parametrize(
    "change", [{"image": submission(2, "north", 0)["image"]}, {"camera": "south"}, {"time": 1e9}]
)
def test_the_same_id_with_other_content_is_a_conflict_that_changes_nothing(change, api):
    assert api.post("/v1/reports", json=REPORT).status_code == 202
    assert api.post("/v1/reports", json=REPORT | change).status_code == 409
    assert api.get("/v1/crops/north-1").content == JPEG


def test_the_same_report_in_any_form_is_one_report(api):
    without_id = {name: value for name, value in REPORT.items() if name != "id"}
    forms = [
        {"time": "2026-01-05T03:00:00-05:00"},
        {"time": START.timestamp()},
        {"time": int(START.timestamp() * 1000)},
        {"image": f"data:image/jpeg;base64,{REPORT['image']}"},
        {"image": "\r\n".join(textwrap.wrap(REPORT["image"], 76))},
        {"image": base64.urlsafe_b64encode(JPEG).decode().rstrip("=")},
    ]
    responses = [api.post("/v1/reports", json=without_id | form) for form in forms]
    responses.append(
        api.post("/v1/reports", data={"camera": "north", "time": REPORT["time"]}, files={"image": JPEG})
    )
    (stored,) = api.items("/v1/reports")
    assert {response.json()["id"] for response in responses} == {stored["id"]}
    assert stored["time"] == "2026-01-05T08:00:00Z"


@pytest.mark.parametrize("box", ["10,20,40,30", "[10, 20, 40, 30]"])
def test_a_multipart_frame_is_cut_to_its_box(box, api):
    fields = {"id": "a", "camera": "north", "time": REPORT["time"], "box": box, "class": "van"}
    api.post("/v1/reports", data=fields, files={"image": JPEG})
    stored = api.get("/v1/reports/a").json()
    assert (stored["x"], stored["y"]) == (30, 35)
    assert stored["class"] == "van"
    assert decode_crop(api.get(stored["crop_url"]).content).shape == (30, 40, 3)


@pytest.mark.parametrize("report_id", ["a/b/../c", "{é}: <b>?#%2F", "batch"])
def test_any_printable_id_can_be_read_back(report_id, api):
    api.post("/v1/reports", json=REPORT | {"id": report_id})
    (stored,) = api.items("/v1/reports")
    assert api.get(stored["crop_url"]).content == JPEG
    crop_path, _, _ = stored["crop_url"].partition("?")
    assert api.get(crop_path.replace("crops", "reports")).json()["id"] == report_id


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"camera": "nort"}, "did you mean 'north'"),
        ({"time": "2026-01-05T08:00:00"}, "time_zone"),
        ({"time": "2999-01-05T08:00:00Z"}, "future"),
        ({"time": "0001-01-01T00:00:00+05:00"}, "before 1990"),
        ({"time": "20260105"}, "only a date"),
        ({"image": ""}, "empty"),
        ({"image": "not base64!"}, "not base64"),
        ({"image": REPORT["image"][:2000]}, "broken"),
        ({"box": [900, 0, 50, 50]}, "outside"),
        ({"bbox": [0, 0, 50, 50]}, "bbox"),
        ({"id": "a\nb"}, "printable"),
    ],
)
def test_a_bad_report_gets_a_problem_that_names_the_cause(change, cause, api):
    response = api.post("/v1/reports", json=REPORT | change)
    assert response.status_code == 422
    assert response.headers["Content-Type"] == "application/problem+json"
    assert cause in response.json()["detail"]
    assert api.get("/v1/status").json()["reports"] == 0


def test_a_report_may_be_an_hour_ahead_and_no_more(api, api_clock):
    ahead = REPORT | {"time": (NOW + timedelta(hours=1, seconds=1)).isoformat()}
    assert "future" in api.post("/v1/reports", json=ahead).json()["detail"]
    api_clock.advance(1)
    assert api.post("/v1/reports", json=ahead).status_code == 202


@pytest.fixture
def camera_with_a_fast_clock(site_file):
    site_file.write_text(
        site_file.read_text().replace('id = "north"', 'id = "north"\nclock_offset_s = -3600.5')
    )


def test_a_cameras_clock_offset_corrects_its_times(camera_with_a_fast_clock, api):
    api.post("/v1/reports", json=REPORT)
    assert api.get("/v1/reports/north-1").json()["time"] == "2026-01-05T06:59:59.500000Z"


def test_one_bad_item_spoils_no_other(api):
    items = [
        REPORT,
        submission(2, "north", 1, image="AAAA"),
        7,
        REPORT,
        REPORT | {"time": 1e9},
        submission(3, "north", 2),
    ]
    results = api.post("/v1/reports/batch", json={"items": items}).json()["items"]
    assert [(item["id"], item["result"], item.get("error", {}).get("code")) for item in results] == [
        ("north-1", "accepted", None),
        ("north-2", "rejected", "image_unreadable"),
        (None, "rejected", "invalid"),
        ("north-1", "duplicate", None),
        ("north-1", "rejected", "conflict"),
        ("north-3", "accepted", None),
    ]
    assert results[1]["error"]["retry"] is False


def test_a_body_that_is_malformed_or_too_large_is_refused(api, monkeypatch):
    assert api.post("/v1/reports", content=b"{").status_code == 400
    form_headers = {"Content-Type": "multipart/form-data"}
    assert api.post("/v1/reports", content=b"x", headers=form_headers).status_code == 400
    assert api.post("/v1/reports/batch", json=[REPORT]).status_code == 422
    assert api.post("/v1/reports/batch", json={"items": [{}] * (MAX_BATCH_ITEMS + 1)}).status_code == 413
    monkeypatch.setattr(limits, "MAX_BODY_BYTES", 100)
    body = b" " * 200
    assert api.post("/v1/reports", content=body).status_code == 413
    assert api.post("/v1/reports", content=iter([body])).status_code == 413  # It has no Content-Length.
