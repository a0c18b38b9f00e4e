import asyncio
import json
from contextlib import AsyncExitStack

import jsonschema
import pytest
import redis
from websockets.asyncio.client import connect
from websockets.exceptions import InvalidStatus

from resight_service.api.routes import subscribing
from resight_service.events import hub
from resight_service.storage.keys import Keys
from resight_service.storage.records import CameraHealth
from tests.support.running import Api, accept, drain, receive, unsigned
from tests.support.samples import report


def push(store, *reports):
    for one in reports:
        accept(store, [one])
        drain(store)


def gist(event):
    decision = event["data"]["decision"]
    return (
        event["type"].rpartition(".")[2],
        event["subject"],
        decision["matched_report"],
        decision["revision"],
    )


def test_a_delayed_upstream_report_revises_a_decision(api, store):
    with api.events() as socket:
        push(store, report(1, "south", 40), report(1, "north", 0))
        events = [receive(socket) for _ in range(3)]
    assert list(map(gist, events)) == [
        ("made", "south-1", None, 1),
        ("made", "north-1", None, 1),
        ("revised", "south-1", "north-1", 2),
    ]
    assert events[2]["data"].pop("previous")["status"] == "unmatched"
    assert unsigned(events[2]["data"]) == unsigned(api.get("/v1/reports/south-1").json())


def test_whoever_follows_matches_also_hears_of_one_withdrawn(api, store):
    with api.events("status=matched&camera=north") as socket:
        push(store, report(1, "north", 0), report(1, "south", 40), report(1, "south", 42, "twin"))
        assert [gist(receive(socket)) for _ in range(2)] == [
            ("made", "south-1", "north-1", 1),
            ("revised", "south-1", None, 2),
        ]
    assert api.get("/v1/matches").json()["items"] == []


def test_a_subscriber_resumes_from_a_list_or_an_event_without_gap_or_repeat(api, store):
    push(store, report(1, "north", 0))
    after = api.get("/v1/reports").json()["last_event_id"]
    push(store, report(2, "north", 1), report(3, "north", 2))
    for expected in ("north-2", "north-3"):
        with api.events(f"after={after}") as socket:
            event = receive(socket)
        assert event["subject"] == expected
        after = event["id"]


@pytest.mark.parametrize("after", [1, 500], ids=["trimmed", "from an emptied Redis"])
def test_missed_events_are_announced_and_all_fit_the_published_schema(after, api, store, redis_url):
    push(store, *(report(n, "north", n) for n in range(4)))
    with redis.Redis.from_url(redis_url) as client:
        client.xtrim(Keys(store.site.name).events, 1, approximate=False)
    with api.events(f"after={after}") as socket:
        events = [receive(socket)]
        while events[-1]["type"] == "resight.stream.gap":
            events.append(receive(socket))
    assert (events[0]["data"], events[-1]["id"]) == ({"after": str(after)}, "4")
    for event in events:
        jsonschema.validate(event, api.get("/v1/events/schema").json())


@pytest.mark.parametrize(
    ("key", "query", "status"), [("wrong", "", 401), (None, "camera=east", 422), (None, "after=x", 422)]
)
def test_a_bad_subscription_is_refused_with_a_problem(key, query, status, api):
    with (
        Api(api.base_url, *filter(None, [key])) as client,
        pytest.raises(InvalidStatus) as raised,
        client.events(query),
    ):
        pass
    assert raised.value.response.status_code == status


def test_a_quiet_socket_gets_heartbeats_that_it_can_resume_from(api, store, monkeypatch):
    monkeypatch.setattr(subscribing, "HEARTBEAT_S", 0.1)
    push(store, report(1, "north", 0))
    with api.events("after=0&status=matched") as socket:
        beat = json.loads(socket.recv(timeout=60))
    assert (beat["type"], beat["id"]) == ("resight.stream.heartbeat", "1")
    jsonschema.validate(beat, api.get("/v1/events/schema").json())


def test_500_subscribers_get_every_event_from_one_reader_while_another_is_stalled(
    api, store, redis_url, monkeypatch
):
    monkeypatch.setattr(hub, "RECENT", 40)
    address, count = f"ws://127.0.0.1:{api.base_url.port}/v1/events", 30
    options = {"additional_headers": {"Authorization": api.headers["Authorization"]}, "proxy": None}

    def publish(camera, events, size):
        for number in range(events):
            health = CameraHealth(state=("online", "offline")[number % 2], error="x" * size)
            store.cameras.put_health({camera: health})

    async def ids(socket, events):
        heard = []
        while len(heard) < events:
            event = json.loads(await socket.recv())
            heard += [int(event["id"])] * (event["type"] != "resight.stream.heartbeat")
        return heard

    async def subscribe():
        async with asyncio.timeout(120), AsyncExitStack() as stack:
            stalled = await stack.enter_async_context(connect(address, max_queue=1, **options))
            await asyncio.to_thread(publish, "south", 60, 400_000)  # more than the sockets' buffers hold
            others = [await stack.enter_async_context(connect(address, **options)) for _ in range(500)]
            await asyncio.to_thread(publish, "north", count, 10)
            assert (
                await asyncio.gather(*(ids(one, count) for one in others))
                == [list(range(61, 61 + count))] * 500
            )
            with redis.Redis.from_url(redis_url) as client:
                assert sum(one["cmd"] == "xread" and "b" in one["flags"] for one in client.client_list()) <= 1
            assert await ids(stalled, 60 + count) == list(range(1, 61 + count))

    asyncio.run(subscribe())


def test_an_open_socket_is_told_when_redis_comes_back_empty(api, store, redis_url):
    with api.events() as socket, redis.Redis.from_url(redis_url) as client:
        push(store, report(1, "north", 0), report(2, "north", 1))
        assert [receive(socket)["id"] for _ in range(2)] == ["1", "2"]
        client.delete(Keys(store.site.name).events)
        assert receive(socket)["type"] == "resight.stream.gap"
        push(store, report(3, "north", 2))
        assert receive(socket)["subject"] == "north-3"
