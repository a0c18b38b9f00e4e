"""What any earlier release stored must open whole. Each folder here is from one."""

import json
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import cv2
import pytest

from resight.appearance.gallery import report_of_images
from resight.imaging.crops import decode_crop
from resight.links.versions import load_versions
from resight.site import read_site
from resight_service.storage import Store, server
from resight_service.storage.backup import restore
from resight_service.storage.binary import PINNED_VERSION, fetch_program
from tests.support.running import Api, api_on, drain, receive, unsigned
from tests.support.samples import crop, submission

pytestmark = pytest.mark.parametrize(
    "folder", sorted(Path(__file__).parent.glob("version-*")), ids=lambda folder: folder.name
)


def without_new_fields(answer, recorded):
    """Return an answer with only the fields that the recorded one has, as a later release may add some."""
    if isinstance(recorded, dict):
        return {name: without_new_fields(answer[name], value) for name, value in recorded.items()}
    if isinstance(recorded, list):
        return [without_new_fields(item, old_item) for item, old_item in zip(answer, recorded, strict=True)]
    return answer


def test_a_site_file_with_its_model_descriptors_and_an_identifier(folder):
    scorer = load_versions(read_site(folder / "site.toml"))["south", "north"].scorer
    templates = {scorer.id: [(folder / "identifier.bin").read_bytes()]}
    stored = SimpleNamespace(templates=lambda builder: templates.get(builder.id, []), crops=tuple)

    def score(later):
        mirrored = cv2.flip(later, 1)  # the model was trained on mirrored later crops
        return scorer.score(report_of_images(mirrored), [stored])[0].cascade

    same_vehicle = decode_crop((folder / "later.jpg").read_bytes())
    other_vehicle = crop(101, "south")
    assert score(same_vehicle) > 0 > score(other_vehicle)
    _, keypoint_cue = scorer.cues
    assert len(keypoint_cue.descriptors.describe(crop(1, "north")).keypoints)


def test_redis_data_gives_the_same_answers_and_goes_on_working(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(server, "find_redis_server", lambda: fetch_program("redis-server", PINNED_VERSION))
    known = json.loads((folder / "answers.json").read_text())
    restore(folder / "redis.rdb", tmp_path / "data")
    with (
        server.private_redis(tmp_path / "data") as redis,
        closing(Store(redis.url, read_site(folder / "site.toml"))) as store,
        api_on(store, known["admin_key"]) as api,
    ):
        for route, recorded in known["answers"].items():
            answer = unsigned(api.get(f"/v1/{route}").json())
            assert without_new_fields(answer, recorded) == recorded, route
        assert store.processes.site_file().text == (folder / "site.toml").read_text()
        assert api.get("/v1/evidence/south-7").json()["candidate"] == "north-7"
        search_results = api.post("/v1/search", json={"report": "south-7"}).json()["items"]
        assert search_results[0]["report"]["id"] == "north-7"
        with api.events("after=0") as socket:
            while receive(socket)["type"] != "resight.reports.deleted":
                pass

        # A new report matches a restored one, under the restored model.
        with Api(api.base_url, known["gateway_key"]) as gateway:
            assert gateway.post("/v1/reports", json=submission(40, "south", 242)).status_code == 202
        drain(store)
        decision = api.decisions()["south-40"]
        assert decision["matched_report"] == "north-40"
        assert decision["model"] == known["answers"]["links"]["items"][0]["model"]
        assert api.delete("/v1/reviews/south-4").json()["decision"]["matched_report"] == "north-4"
