"""Crops, pair scores and signatures in the blob store."""

import itertools
import shutil
import uuid
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from threading import Event
from unittest.mock import patch

import pytest
import redis

from resight.common.errors import InputError
from resight.site import parse_site, read_site
from resight_service.operations.site_operations import Operations
from resight_service.storage import Store
from resight_service.storage.blobs import BlobStoreError
from resight_service.storage.blobs.folder import FolderStore
from resight_service.storage.keys import Keys
from resight_service.storage.restore import restore
from resight_service.storage.server import private_redis
from resight_service.workers.builder import Builder
from resight_service.workers.loop import work_once
from resight_service.workers.matcher import Matcher
from tests.support.moving import appearance, move, segments
from tests.support.running import accept, accept_and_drain, api_on, drain, everything_stored, unsigned
from tests.support.samples import TWO_CAMERAS, report, traffic

DAY_S = 86_400
REPORTS = traffic(12)


@pytest.fixture
def store(redis_url, site_file, tmp_path):
    with closing(Store(redis_url, read_site(site_file), tmp_path / "data")) as store:
        yield store


@contextmanager
def unmounted(store):
    away = store.blobs.folder.with_name("away")
    store.blobs.folder.rename(away)
    yield
    away.rename(store.blobs.folder)


def copies(store, content):
    return sum(segment.count(content) for segment in segments(store))


def what_users_see(api):
    crop_url = api.get("/v1/reports/north-1").json()["crop_url"]
    answers = [
        api.get("/v1/reports/south-1"),
        api.get("/v1/evidence/south-1"),
        api.post("/v1/search", json={"report": "north-2"}),
    ]
    return [
        api.get(crop_url).raise_for_status().content,
        *(unsigned(one.raise_for_status().json()) for one in answers),
    ]


@pytest.mark.parametrize("place", ["folder", "bucket"])
def test_what_has_moved_reads_as_before_and_a_backup_has_it(place, request, site_file, tmp_path):
    text = site_file.read_text()
    tables = [request.getfixturevalue("s3").table(name) if place == "bucket" else "" for name in "ab"]
    site, restored_site = (parse_site(text + table, site_file) for table in tables)
    with (
        private_redis(tmp_path / "data") as server,
        redis.Redis.from_url(server.url) as client,
        closing(Store(server.url, site, tmp_path / "data")) as store,
        api_on(store) as api,
    ):
        accept_and_drain(store, REPORTS)
        before = appearance(store, REPORTS)
        seen = what_users_see(api)

        assert move(store).state == "ok"

        assert appearance(store, REPORTS) == before
        assert what_users_see(api) == seen
        assert len(segments(store)) == 1
        assert max(map(client.strlen, client.keys("*:crop:*"))) < 64
        assert not client.keys("*:identifiers:*")
        assert {client.hlen(key) for key in client.keys("*:incoming:*")} == {1}
        assert api.get("/v1/status").json()["storage"] == {
            "state": "ok",
            "error": None,
            "reports_in_redis": 0,
            "segments": 1,
            "damaged_segments": 0,
        }
        store.backups.write(tmp_path / "backup")

    restore(tmp_path / "backup", tmp_path / "restored", restored_site)
    with private_redis(tmp_path / "restored") as server:
        with closing(Store(server.url, restored_site, tmp_path / "restored")) as store:
            assert appearance(store, REPORTS) == before
        with closing(Store(server.url, site, tmp_path / "data")) as store:
            assert "holds the data of another Redis" in move(store).error


def test_a_report_stays_while_its_vehicle_may_be_under_way_or_it_is_undecided(store):
    accept_and_drain(store, REPORTS)
    accept(store, [report(40, "north", 100)])

    move(store, after_s=80 + 600 - 5)
    assert segments(store) == []

    move(store)
    assert list(store.arrivals.oldest_unmoved(skip=0, limit=10)) == ["north-40"]


def test_a_site_with_its_own_redis_and_no_storage_keeps_all_there(redis_url, site_file):
    with closing(Store(redis_url, read_site(site_file))) as store, api_on(store) as api:
        assert Operations(store).moving is None
        assert api.get("/v1/status").json()["storage"] is None


def test_late_reports_are_decided_as_if_nothing_had_moved(store, redis_url, site_file):
    late = [one for one in REPORTS if one.id in ("north-2", "south-4")]
    on_time = [one for one in REPORTS if one not in late]
    other_site = store.site.model_copy(update={"name": uuid.uuid4().hex})
    ids = [one.id for one in REPORTS]
    with closing(Store(redis_url, other_site)) as unmoved:
        for each in (store, unmoved):
            accept_and_drain(each, on_time)
        move(store)
        for each in (store, unmoved):
            each.templates.delete(d for record in each.reports.get(ids).values() for d in record.crop_digests)
            accept_and_drain(each, late)

        assert store.reports.require("south-2").decision.matched_report == "north-2"
        assert store.reports.get(ids) == unmoved.reports.get(ids)
        move(store)
        assert appearance(store, REPORTS) == appearance(unmoved, REPORTS)


def test_matching_goes_on_while_the_storage_is_away_and_a_late_report_waits(store, api):
    accept_and_drain(store, [one for one in REPORTS if one.id != "south-4"])
    move(store)

    with unmounted(store):
        assert move(store).state == "failing"
        accept(store, [report(4, "south", 63), report(50, "north", 900), report(50, "south", 945)])
        for worker in (Builder(store), Matcher(store)):
            work_once(worker.queue, worker.handle, Event())

        assert api.decisions()["south-50"]["matched_report"] == "north-50"
        assert api.decisions()["south-4"]["status"] == "pending"
        status = api.get("/v1/status").json()
        assert "lacks this site's data" in status["storage"]["error"]
        assert (status["reports_to_match"], status["dead_letters"]) == (1, 0)
        assert "resight_storage_failing 1.0" in api.get("/v1/metrics").text
        refusal = api.post("/v1/search", json={"report": "north-2"})
        assert (refusal.status_code, refusal.json()["code"]) == (503, "storage_unavailable")

    assert move(store).state == "ok"
    drain(store)
    assert api.decisions()["south-4"]["matched_report"] == "north-4"


def test_a_link_goes_on_with_its_checks_while_the_storage_is_away(store):
    reports = traffic(40)
    accept_and_drain(store, reports[:20])
    move(store)
    profiles = store.links.link_versions().histories["north", "south"].profiles

    with unmounted(store):
        accept_and_drain(store, [replace(one, time_us=one.time_us + 600_000_000) for one in reports[20:]])

    assert store.links.link_versions().histories["north", "south"].profiles == profiles
    assert Operations(store).backlog().total == 0


def test_a_full_storage_loses_nothing_and_is_named(store):
    accept_and_drain(store, REPORTS)
    before = appearance(store, REPORTS)

    with patch("os.fsync", side_effect=OSError(28, "No space left on device")):
        assert move(store).error.endswith("No space left on device")

    assert appearance(store, REPORTS) == before
    assert store.catalogue.counts().listed == 0
    move(store)
    assert (len(segments(store)), appearance(store, REPORTS)) == (1, before)


def test_deletion_reaches_the_segments_of_the_report_and_of_its_partners(store, api, client):
    erased = report(2, "north", 8)
    for camera in ("north", "south"):
        accept_and_drain(store, [one for one in REPORTS if one.camera == camera])
        move(store)
    assert (copies(store, erased.crops[0]), len(segments(store))) == (1, 2)
    assert copies(store, b"north-2") > 1

    assert api.delete("/v1/reports/north-2").status_code == 204
    after = appearance(store, REPORTS)
    assert "north-2" not in repr(
        [after["crops"].keys(), after["signatures"].keys(), after["incoming"].values()]
    )
    assert api.get("/v1/status").json()["deletions"] > 0

    move(store)
    assert api.get("/v1/status").json()["deletions"] == 0
    assert (copies(store, erased.crops[0]), copies(store, b"north-2")) == (0, 0)
    assert appearance(store, REPORTS) == after
    naming_it = {
        key.split(":")[-1] for key, text in everything_stored(client, store).items() if "north-2" in text
    }
    assert naming_it == {"audit", "events"}  # which record the deletion


def test_a_report_deleted_in_the_middle_of_its_move_stays_deleted(store):
    accept_and_drain(store, REPORTS)
    put = store.blobs.put
    deletions = ["north-2"]

    def put_and_delete(key, content):
        put(key, content)
        if key.startswith("segments") and deletions:
            Operations(store).erasure.delete_report(deletions.pop())

    with patch.object(store.blobs, "put", put_and_delete):
        move(store)

    assert (copies(store, report(2, "north", 8).crops[0]), copies(store, b"north-2")) == (0, 0)
    assert len(appearance(store, REPORTS)["crops"]) == len(REPORTS) - 1
    assert Operations(store).backlog().total == 0


def test_expiry_drops_a_segment_but_for_its_confirmed_crops(store, api, client, sweep_after):
    accept_and_drain(store, REPORTS)
    move(store)
    api.put("/v1/reviews/south-1", json={"verdict": "confirm"}).raise_for_status()

    sweep_after(DAY_S + 1)
    move(store, after_s=DAY_S + 1)

    kept = appearance(store, REPORTS)["crops"]
    assert kept == {one.id: one.crops for one in REPORTS if one.id in ("north-1", "south-1")}
    assert sum(map(len, segments(store))) < 100 + sum(len(crops[0]) for crops in kept.values())

    sweep_after(8 * DAY_S)
    move(store, after_s=8 * DAY_S)
    assert segments(store) == []
    assert not [key for key in everything_stored(client, store) if "segments" in key or "to-move" in key]


def test_small_segments_are_merged(store):
    for start in range(0, len(REPORTS), 5):
        accept_and_drain(store, REPORTS[start : start + 5])
        move(store)
    before = appearance(store, REPORTS)
    assert len(segments(store)) == 4

    move(store, after_s=3 * 3600)

    assert (len(segments(store)), appearance(store, REPORTS)) == (1, before)


def test_a_changed_segment_is_never_read_as_data(store, api):
    accept_and_drain(store, REPORTS)
    move(store)
    (path,) = (store.blobs.folder / "segments").iterdir()
    crop = REPORTS[0].crops[0]
    path.write_bytes(path.read_bytes().replace(crop, crop[:-100] + bytes(100)))

    assert appearance(store, REPORTS)["crops"] == {one.id: one.crops for one in REPORTS[1:]}
    assert api.get("/v1/status").json()["storage"]["damaged_segments"] == 1


class Killed(BaseException):
    pass


@contextmanager
def killed_at(step):
    """End the block before its nth write to Redis or to the folder, if it makes that many."""
    steps = itertools.count()

    def interrupting(owner, name):
        original = getattr(owner, name)

        def call(*arguments, **options):
            if next(steps) == step:
                raise Killed
            return original(*arguments, **options)

        return patch.object(owner, name, call)

    def execute_half(pipeline, execute=redis.client.Pipeline.execute):
        if pipeline.command_stack and pipeline.command_stack[0][0][0] == "EVALSHA" and next(steps) == step:
            del pipeline.command_stack[len(pipeline) // 2 :]
            execute(pipeline)
            raise Killed
        return execute(pipeline)

    with (
        interrupting(redis.Redis, "eval"),
        interrupting(redis.Redis, "set"),
        interrupting(redis.Redis, "srem"),
        interrupting(redis.Redis, "zrem"),
        interrupting(FolderStore, "put"),
        interrupting(FolderStore, "delete"),
        patch.object(redis.client.Pipeline, "execute", execute_half),
    ):
        yield


def test_a_kill_at_any_step_of_a_move_or_a_merge_loses_and_doubles_nothing(store, client):
    reports = REPORTS[:4] + REPORTS[-6:]
    accept_and_drain(store, reports[:5])
    move(store)
    accept_and_drain(store, reports[5:])
    before = appearance(store, reports)
    saved_keys = {key: client.dump(key) for key in client.keys(f"*{store.site.name}*")}
    saved_folder = shutil.copytree(store.blobs.folder, store.blobs.folder.with_name("saved"))

    for step in itertools.count():
        client.delete(*client.keys(f"*{store.site.name}*"))
        for key, value in saved_keys.items():
            client.restore(key, 0, value)
        shutil.rmtree(store.blobs.folder)
        shutil.copytree(saved_folder, store.blobs.folder)

        has_finished = False
        with suppress(Killed), killed_at(step):
            move(store, after_s=3 * 3600)
            has_finished = True
        assert appearance(store, reports) == before
        move(store, after_s=3 * 3600)
        assert appearance(store, reports) == before
        assert [copies(store, one.crops[0]) for one in reports] == [1] * len(reports)
        assert store.arrivals.count_unmoved() == 0
        if has_finished:
            break
    assert step > 10


def test_a_mover_that_lost_its_lease_in_the_middle_does_no_harm(store):
    accept_and_drain(store, REPORTS)
    before = appearance(store, REPORTS)
    put = store.blobs.put

    def put_after_a_takeover(key, content):
        with patch.object(store.blobs, "put", put):
            move(store)
        put(key, content)

    with patch.object(store.blobs, "put", put_after_a_takeover):
        store.segments.pack([one.id for one in REPORTS])
    move(store)

    assert (len(segments(store)), appearance(store, REPORTS)) == (1, before)


def test_no_segment_is_deleted_while_a_backup_copies_them(store, client):
    accept_and_drain(store, REPORTS)
    move(store)
    Operations(store).erasure.delete_report("north-2")
    client.set(Keys(store.site.name).storage_backups, 1)

    move(store)

    assert len(segments(store)) == 2


def test_a_site_that_has_lost_its_storage_setting_is_refused(store, redis_url):
    accept_and_drain(store, REPORTS[:2])
    move(store)

    with closing(Store(redis_url, store.site)) as without:
        with pytest.raises(InputError, match=r"name its folder or bucket in \[storage\] url"):
            without.require_storage()
        with pytest.raises(BlobStoreError):
            without.reports.with_crops([REPORTS[0].id])


def test_what_cannot_move_is_evicted_before_what_has_moved(store):
    accept_and_drain(store, REPORTS[:4])
    move(store)
    accept_and_drain(store, [report(50, "south", 900)])
    usage = store.memory.usage()

    with (
        unmounted(store),
        patch.object(store.memory, "is_tight", return_value=True),
        patch.object(store.memory, "usage", return_value=usage._replace(share=0.7)),
    ):
        move(store)
        Operations(store).retention.sweep()

    assert appearance(store, [*REPORTS[:4], report(50, "south", 900)])["crops"].keys() == {
        one.id for one in REPORTS[:4]
    }


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ('url = "gs://bucket"', "must be a folder or"),
        ('url = "s3://key:hunter2@bucket/prefix"', "its keys in the environment"),
        ('url = "s3://bucket/../other"', "must be a folder or"),
        ('url = ""', "must be a folder or"),
        ('url = "blobs"\nregion = "eu-west-2"', "endpoint and region need a url"),
        ('url = "s3://bucket"\nendpoint = "https://key:hunter2@host"', "an address with no password"),
    ],
)
def test_a_bad_storage_table_is_refused_without_its_password(table, cause, site_file):
    with pytest.raises(InputError, match=cause) as refusal:
        parse_site(f"{TWO_CAMERAS}\n[storage]\n{table}", site_file)
    assert "hunter2" not in str(refusal.value)
