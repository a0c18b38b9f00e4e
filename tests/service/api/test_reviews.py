"""Verdicts that name a revision, their undoing, and what a reviewer is given to choose from."""

import pytest

from resight.association.assignment import Candidate, Decision
from resight.association.reviews import Review
from tests.support.running import accept_and_drain, api_on
from tests.support.samples import report


@pytest.fixture
def api(store):
    with api_on(store) as api:
        yield api


def twins(count):
    return [report(1, "north", number / 2, f"twin-{number}") for number in range(count)]


def choices(case):
    return [choice["report"]["id"] for choice in case["choices"]]


def test_a_verdict_on_an_old_revision_is_refused_and_changes_nothing(api, store):
    accept_and_drain(store, [*twins(4), report(1, "south", 40)])
    seen = api.get("/v1/reviews/south-1").json()
    revisions = [seen["report"]["decision"]["revision"]]
    for candidate in ("twin-0", "twin-1"):
        verdict = {"verdict": "reject", "candidate": candidate, "revision": revisions[-1]}
        revisions.append(api.put("/v1/reviews/south-1", json=verdict).json()["decision"]["revision"])
    assert revisions == [1, 2, 3]

    refusals = [
        api.put("/v1/reviews/south-1", json={"verdict": "reject", "revision": 2}),
        api.patch("/v1/reviews/south-1", json={"verdicts": seen["verdicts"], "revision": 2}),
        api.delete("/v1/reviews/south-1?revision=2"),
    ]
    assert [(one.status_code, one.json()["code"]) for one in refusals] == [(409, "conflict")] * 3
    assert api.get("/v1/reviews/south-1").json()["verdicts"]["rejected"] == ["twin-0", "twin-1"]

    repeated = api.put("/v1/reviews/south-1", json={"verdict": "reject", "candidate": "twin-1"})
    assert repeated.json()["decision"]["revision"] == 3


def test_a_verdict_that_leaves_the_decision_as_it_was_still_makes_a_revision(api, store):
    accept_and_drain(store, [*twins(1), report(2, "north", 3), report(1, "south", 40)])
    confirmed = api.put("/v1/reviews/south-1", json={"verdict": "confirm"}).json()["decision"]
    after = api.put("/v1/reviews/south-1", json={"verdict": "reject", "candidate": "north-2"}).json()
    assert after["decision"]["matched_report"] == "twin-0"
    assert after["decision"]["revision"] == confirmed["revision"] + 1


def test_earlier_verdicts_can_be_put_back(api, store):
    accept_and_drain(store, [*twins(3), report(1, "south", 40)])
    api.put("/v1/reviews/south-1", json={"verdict": "reject", "candidate": "twin-0"})
    api.put("/v1/reviews/south-1", json={"verdict": "confirm", "candidate": "twin-1"})
    before = api.get("/v1/reviews/south-1").json()
    changed = api.put("/v1/reviews/south-1", json={"verdict": "confirm", "candidate": "twin-0"}).json()

    undo = {"verdicts": before["verdicts"], "revision": changed["decision"]["revision"]}
    contradiction = undo | {"verdicts": before["verdicts"] | {"rejected_all": True}}
    impossible = undo | {"verdicts": before["verdicts"] | {"rejected": ["south-1"]}}
    for body in (contradiction, impossible):
        assert api.patch("/v1/reviews/south-1", json=body).status_code == 422
    assert api.patch("/v1/reviews/south-1", json=undo).json()["decision"]["matched_report"] == "twin-1"
    after = api.get("/v1/reviews/south-1").json()
    assert after["verdicts"] == {"confirmed": "twin-1", "rejected": ["twin-0"], "rejected_all": False}
    assert choices(after) == choices(before)


def test_a_correction_shows_the_matchers_choice_and_the_displaced_report(api, store):
    trips = [report(1, "north", 1), report(2, "north", 2), report(1, "south", 41), report(2, "south", 42)]
    accept_and_drain(store, trips)
    offered = api.get("/v1/reviews/south-1?candidate=north-2").json()
    assert choices(offered) == ["north-1", "north-2"]
    assert offered["choices"][1]["matched_to"]["id"] == "south-2"
    assert api.get("/v1/reviews/south-1?candidate=south-2").status_code == 422

    api.put("/v1/reviews/south-1", json={"verdict": "confirm", "candidate": "north-2"})
    last_event = store.events.last_number()
    case = api.get("/v1/reviews/south-1").json()
    assert case["without_review"]["matched_report"] == "north-1"
    assert case["displaced"]["id"] == "south-2"
    assert case["report"]["decision"]["matched_report"] == "north-2"
    assert store.events.last_number() == last_event
    assert "north-2" not in choices(api.get("/v1/reviews/south-2").json())


def test_look_alikes_that_are_too_many_to_list_are_still_offered(api, store):
    accept_and_drain(store, [*twins(30), report(1, "south", 45)])
    case = api.get("/v1/reviews/south-1").json()
    assert (case["report"]["decision"]["status"], case["report"]["decision"]["candidates"]) == (
        "ambiguous",
        [],
    )
    assert len(case["choices"]) >= 5

    api.put("/v1/reviews/south-1", json={"verdict": "reject", "candidate": choices(case)[0]})
    assert choices(api.get("/v1/reviews/south-1").json())[: len(choices(case))] == choices(case)
    assert [one["id"] for one in api.items("/v1/reviews?review=narrowed")] == ["south-1"]
    assert api.items("/v1/reviews?review=rejected") == []


def test_a_report_stays_open_while_any_candidate_is_left():
    weak = Candidate(report="b", camera="north", probability=0.2, travel_time_s=40)
    left = Decision(status="unmatched", candidates=(weak,))
    assert Review(rejected=("a",)).mark(left).review == "narrowed"
    assert Review(rejected=("a", "b")).mark(Decision(status="unmatched")).review == "rejected"


def test_two_judges_of_a_sample_do_not_overwrite_each_other(api, store):
    accept_and_drain(store, [report(1, "north", 1), report(1, "south", 41)])
    sample = api.post("/v1/validations", json={"from": "north", "to": "south"}).json()
    items = f"/v1/validations/{sample['id']}/items"
    assert api.put(f"{items}/1", json={"verdict": "none", "revision": 0}).json()["revision"] == 1
    assert api.put(f"{items}/1", json={"verdict": "unsure", "revision": 0}).status_code == 409
    assert api.items(items)[0]["verdict"] == "none"
