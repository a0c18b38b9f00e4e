import time
import tomllib
from dataclasses import replace

import pytest

from resight.appearance.cascade.model import model_from_bytes
from resight.links.history import TrainingOutcome
from resight.site import Link, Site
from resight_service.operations.backlog import link_positions
from resight_service.operations.site_operations import Operations
from resight_service.workers import matcher
from tests.support.running import accept, drain, resight
from tests.support.samples import START, report, traffic

LINK = "/v1/links/north/south"
OUTCOME = TrainingOutcome(reason="Better.", same_pairs=90, held_back=40, current_figure=0.5, new_figure=0.7)


@pytest.fixture
def site_file(site_file):
    site_file.write_text(site_file.read_text().replace("travel_time_s = [20, 80]", ""))
    return site_file


def push(store, reports):
    for start in range(0, len(reports), 20):
        accept(store, reports[start : start + 20])
        drain(store)


def link(api):
    return api.get("/v1/links").json()["items"][0]


def learn(store, model):
    store.links.use_learned_model(
        store.site.links[0], model, OUTCOME, store.links.link_versions().histories["north", "south"]
    )


def trips(vehicles, travel_s):
    ends = (("north", 0), ("south", travel_s))
    reports = [
        report(n, camera, 8 * n + late_s * (1 + n % 5 / 30)) for n in vehicles for camera, late_s in ends
    ]
    return sorted(reports, key=lambda one: one.time_us)


def right(api, vehicles):
    decisions = api.decisions()
    return sum(decisions[f"south-{n}"]["matched_report"] == f"north-{n}" for n in vehicles) / len(vehicles)


def test_a_link_learns_its_window_and_follows_a_jam(api, store):
    assert (link(api)["state"], link(api)["window_s"], link(api)["travel_time_s"]) == (
        "learning",
        [0, 600],
        None,
    )
    push(store, trips(range(60), 40))
    learned = link(api)
    assert (learned["state"], learned["samples"] >= 8) == ("ready", True)
    assert 10 < learned["window_s"][0] < 40 < 46 < learned["window_s"][1] < 200
    assert right(api, range(60)) > 0.9

    push(store, trips(range(66, 130), 240))
    assert (link(api)["state"], link(api)["usual_travel_time_s"][1] > 240) == ("ready", True)
    assert right(api, range(66, 130)) > 0.9
    assert "degraded" in [one["state"] for one in api.get(f"{LINK}/history").json()["windows"]]
    assert api.get(f"{LINK}/travel-times").json()["intervals"][-1]["median_s"] == pytest.approx(256, rel=0.05)


def test_a_running_sites_reports_show_its_links(store, site_file, redis_url):
    push(store, trips(range(30), 40))
    command = ("discover", "--config", site_file, "--redis-url", redis_url)
    printed = resight(*command).stdout
    assert tomllib.loads(printed) == {}  # as the site has it already
    (found,) = tomllib.loads(printed.partition("already.")[2].replace("# ", ""))["links"]
    assert (found["from"], found["to"]) == ("north", "south")
    assert found["usual_travel_time_s"] == pytest.approx([40, 45], rel=0.15)


def test_an_outage_of_the_first_camera_costs_a_learned_link_nothing(api, store):
    reports = trips(range(200), 40)
    held = [one for one in reports if one.camera == "north" and 40 <= int(one.id[6:]) < 190]
    push(store, [one for one in reports if one not in held])
    assert {one["state"] for one in api.get(f"{LINK}/history").json()["windows"]} == {"ready"}
    push(store, held)
    assert right(api, range(200)) > 0.9


def test_a_report_from_a_clock_that_is_ahead_does_not_stop_the_learning(api, store):
    now_s = time.time() - START.timestamp()
    push(store, [report(1, "south", now_s + 3000, "ahead")])
    positions, _ = link_positions(store.progress, store.site.links, store.site.lateness_s)
    assert positions["north", "south"].checked_us <= time.time() * 1e6


def test_a_link_added_to_running_cameras_leaves_their_past_alone(store):
    push(store, trips(range(80), 40))
    back = Link.model_validate({"from": "south", "to": "north", "travel_time_s": (1, 90)})
    reloaded = store.with_site(
        Site(name=store.site.name, cameras=store.site.cameras, links=(*store.site.links, back))
    )
    drain(reloaded)
    assert reloaded.links.link_versions().histories[back.key].timings[-1].trusted
    assert not any(reloaded.ledger.incoming([f"north-{n}" for n in range(80)]).values())


def test_a_pinned_window_stays(api, store):
    assert api.patch(LINK, json={"window_pinned": True}).json()["window_pinned"]
    push(store, traffic(40))
    assert link(api)["state"] == "learning"
    api.patch(LINK, json={"window_pinned": False})
    assert api.get("/v1/status").json()["backlog"] == 1
    drain(store)
    assert link(api)["state"] == "ready"


def test_a_new_model_decides_the_reports_to_come_and_can_be_rolled_back_and_pinned(api, store, model):
    own = replace(model, weights=model.weights * 1.01)
    push(store, [*trips(range(20), 40), *(report(n, "north", 8 * n) for n in (30, 31))])
    learn(store, own)
    push(store, [report(30, "south", 281)])  # its candidate's identifier was built with the model before
    assert api.patch(LINK, json={"model": model.id, "model_pinned": True}).json()["model"] == model.id
    learn(store, own)
    push(store, [report(31, "south", 290)])

    decisions = api.decisions()
    assert [
        (decisions[f"south-{n}"]["matched_report"], decisions[f"south-{n}"]["model"]) for n in (5, 30, 31)
    ] == [
        ("north-5", model.id),
        ("north-30", own.id),
        ("north-31", model.id),
    ]
    (pair,) = (one for one in store.ledger.incoming(["south-30"])["south-30"] if one.earlier == "north-30")
    evidence = api.get("/v1/evidence/south-30").json()
    assert (evidence["model"], evidence["score"]) == (own.id, round(pair.score, 4))
    history = api.get(f"{LINK}/history").json()["models"]
    assert [(one["model"], one["origin"]) for one in history] == [
        (model.id, "chosen"),
        (own.id, "learned"),
        (model.id, "default"),
    ]
    assert history[1]["outcome"] == OUTCOME.model_dump()
    Operations(store).retention.tidy()
    assert model_from_bytes(api.get(f"/v1/models/{own.id}").content, "it").id == own.id
    assert api.patch(LINK, json={"model": "another"}).status_code == 404


def test_what_is_scored_while_the_model_changes_is_scored_again(api, store, model, monkeypatch):
    own, score = replace(model, weights=model.weights * 1.01), matcher.score_report

    def score_while_a_lesson_ends(link, version, *arguments):
        if version.scorer.id == model.id:
            learn(store, own)
        return score(link, version, *arguments)

    monkeypatch.setattr(matcher, "score_report", score_while_a_lesson_ends)
    push(store, trips([1], 40))
    assert api.decisions()["south-1"]["model"] == own.id
