"""What any earlier release stored must open whole. Each folder here is from one."""

import json
import shutil
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import cv2
import pytest
import redis

from resight.appearance.embedding.vectors import as_matrix
from resight.appearance.gallery import report_of_images
from resight.imaging.crops import decode_crop
from resight.links.versions import load_versions
from resight.networks.embedding import Embedding
from resight.offline.validation_sheet import read_sheet
from resight.site import read_site
from resight.site.inputs import FolderInput
from resight_service.ingest.inputs.snapshot_files import SnapshotFiles
from resight_service.storage import Store, server
from resight_service.storage.binary import PINNED_VERSION, fetch_program
from resight_service.storage.records import WatchAlert
from resight_service.storage.restore import restore
from tests.formats import make_history
from tests.support.history import write_files
from tests.support.moving import move
from tests.support.running import Api, accept, accept_and_drain, api_on, drain, receive, unsigned
from tests.support.samples import crop, report, submission

LINK = ("north", "south")
FOLDERS = sorted(Path(__file__).parent.glob("version-*"))
FOLDER_NAMES = [folder.name for folder in FOLDERS]
in_every_format = pytest.mark.parametrize("folder", FOLDERS, ids=FOLDER_NAMES)


@pytest.fixture
def known(folder):
    """The keys of the folder's site, and what its API answered when the sample was made."""
    return json.loads((folder / "answers.json").read_text())


@pytest.fixture
def store(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(server, "find_redis_server", lambda: fetch_program("redis-server", PINNED_VERSION))
    restore(folder / ("redis.rdb" if folder.name == "version-1" else "backup.zip"), tmp_path / "data")
    with (
        server.private_redis(tmp_path / "data") as private,
        closing(Store(private.url, read_site(folder / "site.toml"), tmp_path / "data")) as store,
    ):
        yield store


@pytest.fixture
def api(store, known):
    with api_on(store, known["admin_key"]) as api:
        yield api


def without_new_fields(answer, recorded):
    """Return an answer with only the fields that the recorded one has, as a later release may add some."""
    if isinstance(recorded, dict):
        return {name: without_new_fields(answer[name], value) for name, value in recorded.items()}
    if isinstance(recorded, list):
        return [without_new_fields(item, old_item) for item, old_item in zip(answer, recorded, strict=True)]
    return answer


@in_every_format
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


@pytest.mark.parametrize("folder", FOLDERS[1:], ids=FOLDER_NAMES[1:])
def test_a_vector_template(folder):
    (stored,) = as_matrix([(folder / "vector.bin").read_bytes()])
    assert stored @ Embedding(folder / "embedding.onnx").embed(crop(1, "north")) > 0.99


@pytest.mark.parametrize("folder", FOLDERS[1:], ids=FOLDER_NAMES[1:])
def test_a_band_template(folder, scorer):
    """Only its colour is judged, because the rest depends on the whitening that it was built with."""
    stored = SimpleNamespace(templates=lambda _: [(folder / "bands.bin").read_bytes()])

    def colour_difference(vehicle):
        (ratios,) = scorer.global_cues.log_ratios(report(vehicle, "south", 0), [stored])
        return ratios.colour_difference

    assert colour_difference(1) == 0
    assert colour_difference(6) < 0


@pytest.mark.parametrize("folder", FOLDERS[1:], ids=FOLDER_NAMES[1:])
def test_a_judged_sample_sheet(folder):
    accuracy = read_sheet(folder).accuracies()[LINK]
    assert accuracy.correct_matches == 5
    assert accuracy.missed == 1


@pytest.mark.parametrize("folder", FOLDERS[1:], ids=FOLDER_NAMES[1:])
def test_what_the_inputs_have_taken(store):
    """A receipt that is worked out another way would have every file reported again."""
    files = SnapshotFiles(FolderInput(name="a", type="folder", path=".", pattern="%s.jpg", cameras=["north"]))
    (_, taken), (_, new) = map(files.describe, ("1767600000.jpg", "1767600001.jpg"))
    assert store.inputs.known_receipts([taken, new]) == {taken}
    assert store.inputs.caught_up_us(["south"], default_us=0) == 1_767_600_000_000_000


@pytest.mark.parametrize("folder", FOLDERS[1:], ids=FOLDER_NAMES[1:])
def test_a_fault_in_a_recordings_picture(store):
    assert store.cameras.faults("south") == [("blank", "its picture is black", 10**15, 10**15 + 9)]


@pytest.mark.parametrize("folder", FOLDERS[1:], ids=FOLDER_NAMES[1:])
def test_a_clock_that_was_wrong(store):
    went_wrong_us = report(0, "north", 300).time_us
    came_right_us = went_wrong_us + 60_000_000
    assert store.clocks.get(["north"])["north"].changed_us == came_right_us
    assert store.cameras.mistimed(["north"], since_us=0) == {"north": [(went_wrong_us, came_right_us)]}
    assert len(store.clocks.arrivals(["north"])["north"]) == 5
    assert store.reports.require("north-60").wrong_clock


@in_every_format
@pytest.mark.parametrize("has_moved", [False, True], ids=["as-restored", "moved"])
def test_redis_data_gives_the_same_answers_and_goes_on_working(folder, has_moved, known, store, api):
    if has_moved:
        assert move(store, after_s=3600).state == "ok"
        assert list(store.arrivals.oldest_unmoved(skip=0, limit=9)) == ["south-50"]  # a dead letter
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


@pytest.mark.parametrize("folder", FOLDERS[1:], ids=FOLDER_NAMES[1:])
def test_the_historys_files_give_the_same_answers(folder, redis_url, tmp_path):
    known = json.loads((folder / "history/history.json").read_text())
    with redis.Redis.from_url(redis_url) as client:
        writers = {
            "string": client.set,
            "hash": lambda key, fields: client.hset(key, mapping=fields),
            "zset": client.zadd,
        }
        for key, (kind, content) in known["keys"].items():
            writers[kind](key, content)
    with closing(Store(redis_url, make_history.SITE, tmp_path)) as store, api_on(store) as api:
        shutil.copytree(folder / "history/storage", store.blobs.folder)
        assert known["answers"]["travel-times"]["items"][0]["summary"]["count"] == 10
        for route, recorded in known["answers"].items():
            assert without_new_fields(api.get(f"/v1/{route}").json(), recorded) == recorded, route


@in_every_format
def test_the_history_in_redis_moves_to_files(known, store, monkeypatch):
    monkeypatch.setattr("resight_service.storage.history.store.FEW_REPORTS", -1)
    with redis.Redis.from_url(store.url) as client:
        write_files(store)
        assert not client.keys("*archive*")
        client.delete(*client.keys("*:passes:*"))  # so that only the files can answer
        with api_on(store, known["admin_key"]) as api:
            for route in ("travel-times", "volumes"):
                recorded = known["answers"][route]["items"][0]["summary"]
                period = {"since": recorded["start"], "until": recorded["end"]}
                summary = api.get(f"/v1/{route}", params=period).json()["items"][0]["summary"]
                assert summary["count"] == recorded["count"] > 10


@pytest.mark.parametrize("folder", FOLDERS[1:], ids=FOLDER_NAMES[1:])
def test_an_outputs_place(store):
    place = store.outputs.places(["broker"])["broker"]
    assert place.after == 7
    assert place.retained_topics == {"resight/default/cameras/north"}


@pytest.mark.parametrize("folder", FOLDERS[1:], ids=FOLDER_NAMES[1:])
def test_a_deleted_report_is_still_recognised(store):
    assert accept(store, [replace(report(51, "south", 2), crops=(b"deleted",))]) == ["deleted"]


@pytest.mark.parametrize("folder", FOLDERS[1:], ids=FOLDER_NAMES[1:])
def test_a_cameras_picture_warnings(api):
    corners, frames = api.items("/v1/cameras")[0]["warnings"]
    assert "corners" in corners
    assert "whole frames" in frames


@pytest.mark.parametrize("folder", FOLDERS[1:], ids=FOLDER_NAMES[1:])
def test_what_a_link_has_learned_is_read_with_its_pairs_and_claims(store):
    history = store.links.link_versions().histories[LINK]
    cameras = history.profiles[-1].cameras
    assert cameras.earlier.overlay.boxes
    assert cameras.later.overlay is None
    assert len(cameras.earlier.bands.axes)
    assert cameras.vectors.dimensions == 48
    assert history.calibrations[-1].shared_traffic == "found"

    (pair,) = [pair for pair in store.ledger.incoming(["south-20"])["south-20"] if pair.earlier == "north-20"]
    assert pair.global_ratios.band_direction > 0
    assert pair.global_ratios.embedding > 0
    claims = store.ledger.claims(["south-20"])["south-20"]
    assert claims
    assert all(claim.twin_odds > 0 for claim in claims)


@pytest.mark.parametrize("folder", FOLDERS[1:], ids=FOLDER_NAMES[1:])
def test_a_restored_watch_keeps_its_alerts_and_raises_new_ones(store):
    accept_and_drain(store, [report(20, "south", 900, "again")])
    alerts = [event.change for event in store.events.since(0) if isinstance(event.change, WatchAlert)]
    assert {"south-20", "again"} <= {alert.record.id for alert in alerts if alert.watch.id == "watch20"}


@pytest.mark.parametrize("folder", FOLDERS[:1], ids=FOLDER_NAMES[:1])
def test_a_link_of_version_1_starts_to_learn_and_leaves_its_old_decisions_alone(store, api):
    old_decisions = api.decisions()
    assert api.items("/v1/links")[0]["continuing_share"] is None

    vehicles = range(60, 100)
    reports = [report(n, "north", 4 * n) for n in vehicles]
    reports += [report(n, "south", 4 * n + 35 + 3 * (n % 7)) for n in vehicles]
    accept_and_drain(store, sorted(reports, key=lambda sent: sent.time_us))

    link = api.items("/v1/links")[0]
    assert link["shared_traffic"] == "found"
    assert link["continuing_share"] > 0.5
    assert store.links.link_versions().histories[LINK].profiles[-1].cameras.later.bands
    decisions = api.decisions()
    assert {id: decisions[id] for id in old_decisions} == old_decisions
    assert sum(decisions[f"south-{n}"]["matched_report"] == f"north-{n}" for n in vehicles) > 0.9 * len(
        vehicles
    )
