"""Links with no window and no labels, through the whole service."""

import base64
import runpy
from dataclasses import replace
from pathlib import Path

import pytest

from resight.appearance.cascade.model import model_from_bytes
from resight.common.times import to_rfc3339
from resight.datasets.labelled import load_vehicles
from tests.real_data.test_accuracy import true_median_s
from tests.support.running import eventually, judge, serving

BENCHMARK = runpy.run_path(Path(__file__).parents[2] / "benchmarks/self_teaching.py")
CAMERAS, LINK = ("upstream", "downstream"), "/v1/links/upstream/downstream"


@pytest.fixture
def api(shared, tmp_path):
    (tmp_path / "site.toml").write_text(
        (shared / "tools/replay.toml").read_text().replace("travel_time_s", "# ")
    )
    with serving(tmp_path / "site.toml", tmp_path / "data") as service, service.api() as api:
        yield api


def vehicles(shared, name):
    return load_vehicles(shared / f"data/vehicles/{name}.csv", "near", "far")


def push(api, earlier, later):
    items = [
        {
            "id": one.id,
            "camera": one.camera,
            "time": to_rfc3339(one.time_us),
            "image": base64.b64encode(one.crops[0]).decode(),
        }
        for one in sorted(earlier + later, key=lambda one: one.time_us)
    ]
    api.post("/v1/reports/batch", json={"items": items}).raise_for_status()
    api.wait_until_idle()


def test_the_judges_traffic_is_matched_with_no_window(api, shared):
    options = ("--from", "near", "--to", "far", "--port", api.base_url.port)
    result = judge(shared / "tools/replay.py", shared / "data/vehicles/test.csv", *options)
    assert (result["precision"] >= 0.97, result["recall"] >= 0.95, result["pending"]) == (True, True, 0), (
        result
    )
    summary = api.get(f"{LINK}/travel-times").json()["summary"]
    assert summary["median_s"] == pytest.approx(true_median_s(shared, "far"), rel=0.03)


def test_cameras_that_share_no_traffic_are_never_ready_and_match_next_to_nothing(api, shared):
    every = vehicles(shared, "train") + vehicles(shared, "test")
    earlier, later = BENCHMARK["make_traffic"](BENCHMARK["unrelated"](every), CAMERAS)
    push(api, earlier, later)
    assert {one["state"] for one in api.get(f"{LINK}/history").json()["windows"]} == {"learning"}
    assert api.get("/v1/status").json()["matches"] < 0.01 * len(earlier + later)


def test_a_link_under_a_strong_change_teaches_itself_a_model_and_then_uses_it(api, shared, model):
    training, testing = (
        BENCHMARK["under_change"](vehicles(shared, name), BENCHMARK["rolled"]) for name in ("train", "test")
    )
    push(api, *BENCHMARK["make_traffic"](training, CAMERAS))
    eventually(lambda: api.get(f"{LINK}/history").json()["last_lesson"], 600)
    (link,) = api.get("/v1/links").json()["items"]
    taught = model_from_bytes(api.get(f"/v1/models/{link['model']}").content, "the link's")
    assert BENCHMARK["figures"](testing, taught).eer < BENCHMARK["figures"](testing, model).eer / 3

    earlier, later = BENCHMARK["make_traffic"](testing, CAMERAS, start_us=BENCHMARK["START_US"] + 3 * 10**9)
    push(api, *([replace(one, id=f"next-{one.id}") for one in own] for own in (earlier, later)))
    due = {f"next-{one.id}" for one in earlier} & {f"next-{one.id}".replace("down", "up") for one in later}
    matches = {
        id: one for id, one in api.decisions().items() if id.startswith("next") and one["matched_report"]
    }
    right = sum(one["matched_report"] == id.replace("down", "up") for id, one in matches.items())
    assert (right > 0.8 * len(due), right > 0.95 * len(matches)) == (True, True), (
        right,
        len(due),
        len(matches),
    )
    assert {one["model"] for one in matches.values()} == {taught.id}
    assert api.get("/v1/links").json()["items"][0]["state"] == "ready"
