"""The history gives the same figures wherever its rows are, and whatever interrupts their move."""

import random
import re
import tomllib
import uuid
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from threading import Event
from unittest.mock import patch

import duckdb
import pytest

from resight.analytics.movements import movements
from resight.analytics.origin_destination import origin_destination
from resight.analytics.passes import report_tag
from resight.analytics.travel_times import travel_times
from resight.analytics.volumes import volumes
from resight.association.assignment import UNMATCHED
from resight.common.reports import Report
from resight.site import Site
from resight_service.operations.site_operations import Operations
from resight_service.storage import Store, Transaction
from resight_service.storage.blobs import BlobStoreError
from resight_service.storage.history import parquet
from resight_service.storage.history.catalogue import Catalogue
from resight_service.storage.keys import Keys
from tests.core.analytics.given_matches import SECOND, observe, repeated, site_of
from tests.support.history import NOW_S, expire, fill, write_files
from tests.support.running import api_on

PAGE = Path(__file__).parents[3] / "docs/reference/history.md"
DAY_S = 86_400
MIDNIGHT_S = -12 * 3600  # from NOW
PERIOD = (round(NOW_S - DAY_S) * SECOND, round(NOW_S) * SECOND)
ODD = "e'a:s/t \N{BUS}"
LINKS = (("north", "south"), ("south", ODD))


def draw_journeys():
    """Return two hours of traffic around midnight. Whole seconds make some reports share an instant."""
    draw = random.Random(1)
    journeys = []
    for number in range(60):
        time_s = MIDNIGHT_S - 3600 + 240 * (number // 2)
        journey = []
        for camera in draw.choice([("north", "south", ODD), ("north", "south"), ("south", ODD), ("north",)]):
            fields = {
                "vehicle_class": draw.choice(["car", "car", "b'us", None]),
                "heading_deg": draw.choice([None, 10, 200]),
                "entry_line": draw.choice(["west", None]),
            }
            journey.append((camera, time_s, fields))
            time_s += draw.randrange(38, 42)
        journeys.append(journey)
    return journeys


JOURNEYS = draw_journeys()
IDS = [f"{number}-{step}" for number, journey in enumerate(JOURNEYS) for step in range(len(journey))]


@pytest.fixture(autouse=True)
def small_files(monkeypatch):
    """Make a few rows enough to fill a file, and to be read from one."""
    monkeypatch.setattr("resight_service.storage.history.writer.FILE_ROWS", 40)
    monkeypatch.setattr("resight_service.storage.history.store.FEW_REPORTS", -1)


@pytest.fixture
def site():
    layout = site_of(*LINKS)
    return Site(name=uuid.uuid4().hex, cameras=layout.cameras, links=layout.links)


@pytest.fixture
def store(redis_url, site, tmp_path, client):
    with closing(Store(redis_url, site, tmp_path)) as store:
        fill(store, client, JOURNEYS)
        yield store


def figures_of(observations):
    observations = replace(observations, span=PERIOD)
    hours = observations.filter.intervals(PERIOD, 6 * 3600)
    return [
        travel_times(observations, ["north", "south", ODD], PERIOD, hours),
        volumes(observations, "south", PERIOD, hours),
        movements(observations, "north", PERIOD, hours),
        origin_destination(observations, PERIOD, hours, match_recall=0.9),
    ]


def figures(store):
    return figures_of(store.history.observations(list(store.site.cameras_by_id), PERIOD))


def offline(site, journeys=JOURNEYS):
    return figures_of(observe(site, repeated(journeys, [NOW_S])))


def expire_now(store, client, ids):
    expire(store, client, ids, store.arrivals.now_ms())


def files(store):
    return sorted(store.blobs.folder.glob("history/*/*.parquet"))


def count_in_files(store, where="true"):
    """Count rows as an analyst would."""
    with parquet.database().cursor() as connection:
        query = f"SELECT count(*) FROM read_parquet(?) WHERE {where}"
        return connection.execute(query, [list(map(str, files(store)))]).fetchone()[0]


def archive_keys(store, client):
    return client.keys(f"*{store.site.name}*archive*")


@contextmanager
def storage_down(store):
    folder = store.blobs.folder
    folder.rename(folder.with_name("unmounted"))
    yield
    folder.with_name("unmounted").rename(folder)


def test_the_figures_are_the_same_offline_in_redis_and_in_files(store, client):
    expected = offline(store.site)
    assert expected[0].summary.count > 10
    assert figures(store) == expected

    write_files(store)
    assert count_in_files(store, "retained_from IS NULL") == len(IDS)
    assert figures(store) == expected

    for expired in (IDS[::2], IDS[1::2]):  # so that some trips have one end in each place
        expire_now(store, client, expired)
        assert figures(store) == expected
        write_files(store)
        assert figures(store) == expected
        assert store.history.count(store.site.cameras_by_id, PERIOD) == len(IDS)
    assert count_in_files(store) == count_in_files(store, "retained_from IS NOT NULL") == len(IDS)
    assert not archive_keys(store, client)


def test_a_site_with_no_storage_keeps_to_redis_and_moves_over_when_it_gets_one(
    redis_url, site, client, tmp_path
):
    with closing(Store(redis_url, site)) as store:
        fill(store, client, JOURNEYS)
        expire_now(store, client, IDS[:50])
        store.history.expire(before_ms=0)
        assert not store.history.write_files(store.arrivals.now_ms())
        assert not client.keys(f"*{site.name}*history*")
        assert figures(store) == offline(site)

    with closing(Store(redis_url, site, tmp_path)) as store:
        write_files(store, after_s=0)
        assert count_in_files(store) == len(IDS)
        assert not archive_keys(store, client)
        assert figures(store) == offline(site)


def test_two_reports_of_one_instant_and_tag_both_keep_their_matches(store, client):
    ids_by_tag = {}
    twins = next(
        (ids_by_tag[report_tag(name)], name)
        for name in (uuid.UUID(int=number**5).hex for number in range(10**4))
        if ids_by_tag.setdefault(report_tag(name), name) != name
    )
    time_us = round(NOW_S - 600) * SECOND
    store.reports.add([Report(name, "north", time_us, (b"crop",)) for name in twins])
    store.reports.add([Report(f"after-{name}", "south", time_us + 40 * SECOND, (b"crop",)) for name in twins])
    matched = next(
        record.decision
        for record in store.reports.get(IDS).values()
        if record.decision.matched_camera == "north"
    )
    for name in twins:
        decide(
            store,
            client,
            f"after-{name}",
            matched.model_copy(update={"matched_report": name, "travel_time_s": 40}),
        )
    passes = store.history.observations(["north", "south"], (time_us, PERIOD[1])).passes
    assert sorted(passes.earlier[2:]) == [0, 1]


def decide(store, client, report_id, decision):
    record = store.reports.require(report_id)
    pipeline = client.pipeline()
    store.reports.put_decision(
        Transaction(pipeline), record.model_copy(update={"decision": decision}), record.decision
    )
    pipeline.execute()


def test_an_hour_is_written_once_it_has_settled_and_again_after_it_changes(store, client):
    write_files(store)
    trips = count_in_files(store, "from_camera IS NOT NULL")
    number = next(number for number, journey in enumerate(JOURNEYS) if len(journey) == 2)
    decide(store, client, f"{number}-1", UNMATCHED)
    store.reports.add([Report("late", "south", round(NOW_S + MIDNIGHT_S - 7) * SECOND, (b"crop",))])

    before = files(store)
    write_files(store, after_s=200)
    assert files(store) == before
    write_files(store, after_s=400)  # the late report still waits for the matcher
    assert store.history.observations(["south"], PERIOD).passes.is_waiting.sum() == 1

    client.delete(Keys(store.site.name).to_build)
    first, second = JOURNEYS[number]
    changed = [*JOURNEYS[:number], [first], *JOURNEYS[number + 1 :], [second], [("south", MIDNIGHT_S - 7)]]
    assert figures(store) == offline(store.site, changed)
    write_files(store)
    assert not client.exists(Keys(store.site.name).history_marked_days)
    assert figures(store) == offline(store.site, changed)
    assert (count_in_files(store), count_in_files(store, "from_camera IS NOT NULL")) == (
        len(IDS) + 1,
        trips - 1,
    )


def test_small_files_are_merged(store, client):
    write_files(store)
    for number, camera in enumerate(store.site.cameras_by_id):
        store.reports.add([Report(f"early-{number}", camera, 5 * DAY_S * SECOND, (b"crop",))])
        client.delete(Keys(store.site.name).to_build)
        write_files(store)
    assert [file.parent.name for file in files(store)].count("day=1970-01-06") == 1
    assert count_in_files(store, "year(time) = 1970") == 3


@contextmanager
def interrupted(store, point, interruption):
    """Call a function before or after one of the steps that change the storage or the catalogue."""
    points = iter(range(10**6))

    def around(method):
        def call(*arguments):
            if next(points) == point:
                interruption()
            result = method(*arguments)
            if next(points) == point:
                interruption()
            return result

        return call

    with (
        patch.object(store.blobs, "put", around(store.blobs.put)),
        patch.object(store.blobs, "delete", around(store.blobs.delete)),
        patch.object(Catalogue, "commit", around(Catalogue.commit)),
    ):
        yield


class Killed(BaseException):
    """Stands for the end of the process."""


@pytest.mark.parametrize("event", ["kill", "other-writer", "expiry"])
def test_a_move_loses_and_doubles_nothing_whatever_comes_between_its_steps(event, store, client, tmp_path):
    write_files(store)
    expected = offline(store.site)
    remaining = IDS[:40]  # all of one day
    happened = []

    def interruption():
        happened.append(event)
        if event == "kill":
            raise Killed
        if event == "expiry":
            expire_now(store, client, [remaining.pop()])
        else:
            write_files(other)

    with closing(Store(store.url, store.site, tmp_path)) as other:
        for point in range(10):
            expire_now(store, client, [remaining.pop(), remaining.pop()])
            with interrupted(store, point, interruption), suppress(Killed):
                store.history.write_files(store.arrivals.now_ms() + 7_200_000)
            assert figures(store) == expected
            write_files(other)
            assert count_in_files(store) == len(IDS)
    assert len(happened) == 10
    assert figures(store) == expected
    assert not archive_keys(store, client)


@pytest.mark.parametrize("moment", ["before-the-file", "after-the-file"])
def test_a_query_sees_each_row_once_if_rows_move_while_it_reads(moment, store, client, tmp_path):
    write_files(store)
    expire_now(store, client, IDS)
    get = store.blobs.get

    def get_during_move(key):
        content = get(key)
        write_files(other)
        return get(key) if moment == "before-the-file" else content

    with (
        closing(Store(store.url, store.site, tmp_path)) as other,
        patch.object(store.blobs, "get", get_during_move),
    ):
        assert figures(store) == offline(store.site)
    assert not archive_keys(store, client)


def test_a_deleted_report_leaves_the_files_before_the_backlog_is_empty(store):
    write_files(store)
    number = next(number for number, journey in enumerate(JOURNEYS) if len(journey) == 1)
    operations = Operations(store)
    with storage_down(store):
        operations.erasure.delete_report(f"{number}-0")
        with pytest.raises(BlobStoreError):
            write_files(store, after_s=0)
    assert (
        store.history.observations(["north"], PERIOD).passes.time_us.size
        == count_in_files(store, "camera = 'north'") - 1
    )
    assert operations.backlog().deletions

    write_files(store, after_s=0)
    assert not operations.backlog().deletions
    assert count_in_files(store) == len(IDS) - 1


def test_a_deleted_camera_leaves_the_statistics_at_once_and_then_the_files(store, client):
    expire_now(store, client, IDS[:-20])
    write_files(store)
    expire_now(store, client, IDS[-20:])
    others = count_in_files(store, "camera != 'north'")
    operations = Operations(store)
    operations.erasure.request_camera("north")
    operations.erasure.finish_requests(Event())

    without_north = [[step for step in journey if step[0] != "north"] for journey in JOURNEYS]
    assert figures(store) == offline(store.site, without_north)
    assert store.history.extent(["north"]) is None
    assert operations.backlog().deletions

    write_files(store, after_s=0)
    assert not operations.backlog().deletions
    assert count_in_files(store) == others
    assert count_in_files(store, "'north' IN (camera, from_camera)") == 0
    assert figures(store) == offline(store.site, without_north)


def test_rows_leave_the_files_after_the_statistics_period(store, client):
    expire(store, client, IDS[:30], store.arrivals.now_ms() - 1000 * 100 * DAY_S)
    write_files(store)
    expire_now(store, client, IDS[30:])
    for days, rows in ((299, len(IDS)), (301, len(IDS) - 30)):
        write_files(store, after_s=days * DAY_S)
        assert count_in_files(store) == store.history.count(store.site.cameras_by_id, PERIOD) == rows

    write_files(store, after_s=401 * DAY_S)
    assert files(store) == []
    assert client.keys(f"*{store.site.name}*history-*") == []


def test_a_query_that_needs_a_file_names_what_is_wrong_with_it(store, client):
    write_files(store)
    with api_on(store) as api:
        expected = api.get("/v1/volumes").json()
        with storage_down(store):
            assert api.get("/v1/volumes").json() == expected  # Redis still has the reports
            expire_now(store, client, IDS)
            with pytest.raises(BlobStoreError):
                write_files(store)
            assert api.get("/v1/volumes").json() == expected

        write_files(store)

        def refusal():
            answer = api.get("/v1/volumes")
            assert (answer.status_code, answer.json()["code"]) == (503, "storage_unavailable")
            return answer.json()["detail"]

        with storage_down(store):
            assert "lacks this site's data" in refusal()
        file = files(store)[0]
        content = file.read_bytes()
        file.write_bytes(content[:-9])
        assert file.name in refusal()
        file.unlink()
        assert file.name in refusal()
        file.write_bytes(content)
        assert api.get("/v1/volumes").json() == expected


def test_rows_wait_in_redis_while_the_storage_is_full(store, client):
    expire_now(store, client, IDS)
    now_ms = store.arrivals.now_ms() + 7_200_000
    with patch.object(store.blobs, "put", side_effect=BlobStoreError("no space")) as put:
        for _ in range(2):
            with pytest.raises(BlobStoreError, match="no space"):
                store.history.write_files(now_ms)
    assert put.call_count == 1  # it waits before it reads the rows again
    assert figures(store) == offline(store.site)

    write_files(store, after_s=7300)
    assert count_in_files(store) == len(IDS)
    assert not archive_keys(store, client)


def test_a_bucket_holds_the_same_history(redis_url, site, client, s3):
    settings = tomllib.loads(s3.table(site.name))
    with closing(
        Store(redis_url, Site(name=site.name, cameras=site.cameras, links=site.links, **settings))
    ) as store:
        fill(store, client, JOURNEYS)
        write_files(store)
        copies = store.blobs.sizes("history")
        expire_now(store, client, IDS)
        write_files(store)
        assert not archive_keys(store, client)
        assert copies
        assert copies.keys().isdisjoint(store.blobs.sizes("history"))
        assert figures(store) == offline(site)


def test_the_documented_schema_and_queries_hold(store, monkeypatch):
    write_files(store)
    page = PAGE.read_text()
    by_hour, over_two_links = re.findall(r"```sql\n(.*?)```", page, re.DOTALL)
    monkeypatch.chdir(store.blobs.folder)
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        columns = connection.execute(
            "DESCRIBE FROM read_parquet('history/*/*.parquet', hive_partitioning = false)"
        )
        assert [column[:2] for column in columns.fetchall()] == re.findall(
            r"^\| `(\w+)` \| `(.+?)` \|", page, re.MULTILINE
        )

        hours = connection.execute(by_hour).fetchall()
        assert [hour for hour, _, _ in hours] == ["2026-06-01 00:00", "2026-06-01 01:00"]
        assert sum(trips for _, trips, _ in hours) == sum(
            len(one) > 1 and one[0][0] == "north" for one in JOURNEYS
        )
        whole_way = sum(len(journey) == 3 for journey in JOURNEYS)
        assert connection.execute(over_two_links).fetchall() == [("north", "south", ODD, whole_way)]


def test_duckdb_fetches_and_loads_no_extension():
    query = (
        "SELECT current_setting('autoinstall_known_extensions'), current_setting('autoload_known_extensions')"
    )
    with parquet.database().cursor() as connection:
        assert connection.execute(query).fetchone() == (False, False)
