import jsonschema
import pytest
import redis
from websockets.exceptions import InvalidStatus

from resight_service.storage.keys import Keys
from tests.support.running import Api, drain, receive, unsigned
from tests.support.samples import report


def push(store, *reports):
    for one in reports:
        store.reports.accept([one])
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
