"""Gateways with a detector of their own, and the example one."""

import base64
import json
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

from resight.imaging.crops import decode_crop, encode_crop
from tests.support.running import ENVIRONMENT, KEY, drain, eventually, receive
from tests.support.samples import START, crop, submission

EXAMPLE = Path(__file__).parents[3] / "examples/gateway.py"


def text_of(image):
    return base64.b64encode(cv2.imencode(".png", image)[1]).decode()


def test_each_box_of_a_frame_is_a_report(api, store):
    frame, vehicles = np.full((300, 600, 3), 120, np.uint8), []
    for number in (1, 2):
        height, width = crop(number, "north").shape[:2]
        frame[50 : 50 + height, 200 * number : 200 * number + width] = crop(number, "north")
        vehicles.append(
            {
                "id": f"north-{number}",
                "box": [200 * number, 50, width, height],
                "class": "car",
                "direction": "up",
            }
        )
    body = {"camera": "north", "time": START.isoformat(), "image": text_of(frame)}
    answer = api.post(
        "/v1/frames", json=body | {"vehicles": [vehicles[0], {"box": [900, 0, 50, 50]}, vehicles[1]]}
    )
    assert [item["result"] for item in answer.json()["items"]] == ["accepted", "rejected", "accepted"]
    assert (
        api.post("/v1/frames", json=body | {"vehicles": vehicles}).json()["items"][0]["result"] == "duplicate"
    )
    assert (
        api.post("/v1/frames", json=body | {"vehicles": [], "image": ""}).json()["code"] == "image_unreadable"
    )
    api.post("/v1/reports", json=submission(2, "south", 40))
    drain(store)
    assert api.decisions()["south-2"]["matched_report"] == "north-2"
    shown = api.get("/v1/reports/north-2").json()
    assert (shown["class"], shown["direction"], shown["heading_deg"]) == ("car", "up", 0)


def test_further_views_are_kept_and_used(api, store):
    hidden = crop(3, "south").copy()
    hidden[: len(hidden) // 2] = 120
    api.post("/v1/reports", json=submission(3, "north", 0))
    api.post(
        "/v1/reports",
        json=submission(
            3,
            "south",
            40,
            image=text_of(hidden),
            views=[{"image": text_of(hidden[:8])}, {"image": text_of(crop(3, "south"))}],
        ),
    )
    drain(store)
    shown = api.get("/v1/reports/south-3").json()
    assert (shown["views"], shown["decision"]["matched_report"]) == (2, "north-3")
    explained = api.get(api.get("/v1/evidence/south-3").json()["later_crop_url"])
    assert explained.content == encode_crop(crop(3, "south"))
    assert api.get("/v1/crops/south-3?view=2").status_code == 404
    too_many = submission(4, "south", 40, views=[{"image": text_of(hidden)}] * 3)
    assert "at most 2" in api.post("/v1/reports", json=too_many).json()["detail"]


class TestWithSettings:
    @pytest.fixture
    def site_file(self, site_file):
        settings = 'id = "south"\nmirror = true\ntime_zone = "Asia/Tokyo"\n'
        settings += "rectify = [[0, 0], [99, 0], [199, 99], [100, 99]]"
        site_file.write_text(site_file.read_text().replace('id = "south"', settings))
        return site_file

    def test_a_crop_is_mirrored_and_a_time_with_no_offset_is_local(self, api):
        api.post("/v1/reports", json=submission(1, "south", 0, time="2026-01-05T17:00:00"))
        assert api.get("/v1/reports/south-1").json()["time"] == "2026-01-05T08:00:00Z"
        stored = decode_crop(api.get("/v1/crops/south-1").content)
        assert cv2.absdiff(stored[:, ::-1], crop(1, "south")).mean() < 3

    def test_a_box_is_rectified(self, api):
        frame = cv2.line(np.zeros((200, 300, 3), np.uint8), (50, 0), (250, 200), (255,) * 3, 3)
        api.post("/v1/reports", json=submission(1, "south", 0, image=text_of(frame), box=[110, 60, 80, 80]))
        _, xs = np.nonzero(decode_crop(api.get("/v1/crops/south-1").content)[..., 0] > 128)
        assert np.ptp(xs) < 8


def test_heartbeats_keep_a_camera_online_and_their_end_is_an_event(api, store):
    def north():
        return api.get("/v1/cameras").json()["items"][0]

    assert north()["state"] == "unknown"
    with api.events("camera=north") as socket, api.events("topic=decision") as decisions:
        for _ in range(2):
            assert api.post("/v1/heartbeats", json={"camera": "north", "frame_rate": 12.5}).status_code == 204
        assert (north()["state"], north()["frame_rate"], len(store.cameras.watched("north"))) == (
            "online",
            12.5,
            1,
        )
        api.post("/v1/heartbeats", json={"camera": "north", "interval_s": 0.1})
        events = [receive(socket) for _ in range(2)]
        api.post("/v1/reports", json=submission(1, "north", 0))
        drain(store)
        assert receive(decisions)["subject"] == "north-1"
    assert [(event["type"], event["data"]["state"]) for event in events] == [
        ("resight.camera.changed", "online"),
        ("resight.camera.changed", "offline"),
    ]
    assert "heartbeats have stopped" in api.get("/v1/cameras?state=offline").json()["items"][0]["error"]
    assert api.post("/v1/heartbeats", json={"camera": "nort"}).json()["code"] == "unknown_camera"


def test_the_example_gateway_loses_nothing_through_an_outage_and_a_reboot(api, store, tmp_path):
    def run(key, start_s, vehicle):
        lines = [
            {
                "track": 1,
                "time": START.timestamp() + start_s + n / 10,
                "quality": -abs(n - 3),
                "image": text_of(crop(vehicle, "north")),
            }
            for n in range(8)
        ] + [{"track": 2, "time": START.timestamp() + 99, "image": ""}]
        command = [sys.executable, EXAMPLE, str(api.base_url), "north", tmp_path / "spool"]
        given, environment = (
            "\n".join(map(json.dumps, lines)),
            ENVIRONMENT | {"RESIGHT_KEY": key, "no_proxy": "*"},
        )
        return subprocess.run(command, input=given, text=True, env=environment, capture_output=True)

    refused = run("revoked", 0, 1)
    assert (refused.returncode, len(list(tmp_path.glob("spool/*.json")))) == (1, 2)
    assert run(KEY, 10, 2).returncode == 0
    reports = api.get("/v1/reports?order=oldest").json()["items"]
    assert [(one["time"][17:], one["views"]) for one in reports] == [("00.300000Z", 3), ("10.300000Z", 3)]
    assert [path.parent.name for path in tmp_path.glob("spool/**/*.json")] == ["rejected"] * 2
    eventually(lambda: store.cameras.health(["north"])["north"].state != "unknown", 1)
