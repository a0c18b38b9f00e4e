import tomllib
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from threading import Event
from unittest.mock import patch

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from resight.appearance.keypoints.file import save_descriptors
from resight.datasets.labelled import LabelledVehicle
from resight.imaging.crops import decode_crop, encode_crop
from resight.learning.keypoints.train import train_descriptors
from resight.links.versions import load_versions
from resight.site import Site, read_site
from resight_service.operations.site_operations import Operations
from resight_service.storage import Store, ledger, queues
from resight_service.storage.keys import Keys
from resight_service.workers import loop
from resight_service.workers.builder import Builder
from resight_service.workers.matcher import Matcher
from tests.support.offline import match_reports
from tests.support.running import accept, drain, eventually
from tests.support.samples import TWO_CAMERAS, crop, report, traffic


def push(store, *reports):
    accept(store, reports)
    drain(store)


def matched(store, report_id):
    return store.reports.get([report_id])[report_id].decision.matched_report


def assert_decided_as_in_one_go(store, reports):
    expected = match_reports(store.site, reports, load_versions(store.site))
    assert sum(decision.status == "matched" for decision in expected.values()) > len(reports) / 4
    assert {id: record.decision for id, record in store.reports.get(expected).items()} == expected


@settings(max_examples=6)
@given(order=st.permutations(traffic(24)), workers=st.integers(1, 3), batch=st.integers(1, 8))
def test_decisions_depend_neither_on_arrival_order_nor_on_workers(order, workers, batch, redis_url):
    site = Site.model_validate(tomllib.loads(TWO_CAMERAS) | {"name": uuid.uuid4().hex})
    with closing(Store(redis_url, site)) as store, patch.object(loop, "BATCH", batch):
        accept(store, order)
        work_in_parallel(store, workers)
        assert_decided_as_in_one_go(store, order)


def work_in_parallel(store, workers):
    stop = Event()

    def work(worker):
        while not stop.is_set():
            if not loop.work_once(worker.queue, worker.handle, stop):
                worker.when_idle()

    with ThreadPoolExecutor(2 * workers) as pool:
        for worker in [role(store) for role in (Builder, Matcher) for _ in range(workers)]:
            pool.submit(work, worker)
        try:
            eventually(lambda: Operations(store).backlog().total == 0)
        finally:
            stop.set()


@pytest.mark.parametrize("upstream_first", [True, False])
@pytest.mark.parametrize(
    ("travel_s", "inside"), [(19.999999, False), (20, True), (80, True), (80.000001, False)]
)
def test_the_window_is_a_hard_bound(travel_s, inside, upstream_first, store):
    push(store, *[report(1, "north", 0), report(1, "south", travel_s)][:: 1 if upstream_first else -1])
    assert matched(store, "south-1") == ("north-1" if inside else None)


def test_what_a_dead_worker_held_is_taken_over(store, monkeypatch):
    reports = traffic(12)
    accept(store, reports)
    store.to_build.take(3)
    builder = Builder(store)
    builder.handle(store.to_build.take(100))
    store.ledger.offer(
        store.reports.get(entry.report_id for entry in store.to_match.take(4)).values(),
        store.links.link_versions().timelines,
    )
    monkeypatch.setattr(queues, "RECLAIM_AFTER_MS", 0)
    drain(store)
    assert_decided_as_in_one_go(store, reports)


def test_handling_twice_changes_nothing(store):
    accept(store, traffic(12))
    entries = store.to_build.take(100)
    for _ in range(2):
        Builder(store).handle(entries)
    drain(store)
    assert_decided_as_in_one_go(store, traffic(12))
    assert store.events.last_number() == len(entries)


def test_a_report_that_cannot_be_handled_is_set_aside_and_holds_up_no_other(store):
    push(
        store,
        replace(report(2, "north", 1), crops=(b"spoilt",)),
        report(1, "north", 0),
        report(1, "south", 40),
    )
    assert (Operations(store).backlog().total, Operations(store).backlog().dead_letters) == (0, 1)
    assert matched(store, "south-1") == "north-1"


def test_a_report_that_kills_every_worker_is_set_aside(store, monkeypatch):
    monkeypatch.setattr(queues, "RECLAIM_AFTER_MS", 0)
    accept(store, [report(1, "north", 0)])
    deliveries = [store.to_build.take(1) for _ in range(queues.MAX_DELIVERIES + 1)]
    assert list(map(len, deliveries)) == [1] * queues.MAX_DELIVERIES + [0]
    assert (Operations(store).backlog().total, Operations(store).backlog().dead_letters) == (0, 1)


def test_an_identifier_is_stored_to_expire_and_is_rebuilt_once_it_has(store, client):
    push(store, report(1, "north", 0))
    key = Keys(store.site.name).templates(store.reports.get(["north-1"])["north-1"].crop_digests[0])
    assert 600 < client.ttl(key) <= 680
    client.delete(key)
    push(store, report(1, "south", 40))
    assert matched(store, "south-1") == "north-1"


def test_workers_go_on_when_redis_has_lost_their_groups(store, client):
    push(store, report(2, "north", 0), report(2, "south", 40))
    client.delete(*client.keys(f"*{store.site.name}*"))
    push(store, report(1, "north", 0), report(1, "south", 40))
    assert matched(store, "south-1") == "north-1"


def test_a_late_report_matches_what_is_free_and_displaces_nothing(store):
    push(
        store, report(1, "north", 0), report(1, "south", 40), report(2, "south", 45), report(3, "north", 7200)
    )
    push(store, report(2, "north", 5), report(1, "north", 1, "twin"))
    assert (matched(store, "south-1"), matched(store, "south-2")) == ("north-1", "north-2")


def test_a_newer_camera_on_another_link_makes_no_report_late(site_file, redis_url):
    onward = '[[cameras]]\nid = "east"\n[[links]]\nfrom = "south"\nto = "east"\ntravel_time_s = [1, 9]'
    site_file.write_text(site_file.read_text() + onward)
    with closing(Store(redis_url, read_site(site_file))) as store:
        push(
            store,
            replace(report(2, "north", 7200), camera="east"),
            report(1, "north", 0),
            report(1, "south", 40),
        )
        assert [pair.late for pair in store.ledger.incoming(["south-1"])["south-1"]] == [False]


def test_twins_in_time_are_ambiguous(store):
    push(store, report(1, "north", 0), report(1, "south", 40), report(1, "north", 1, "twin"))
    decision = store.reports.get(["south-1"])["south-1"].decision
    assert (decision.status, {c.report for c in decision.candidates}) == ("ambiguous", {"north-1", "twin"})


def test_a_lone_candidate_on_an_empty_road_is_judged_on_its_looks(store):
    push(
        store, report(1, "north", 0), report(1, "south", 40), report(2, "north", 300), report(4, "south", 340)
    )
    assert (matched(store, "south-1"), matched(store, "south-4")) == ("north-1", None)


def test_blank_crops_are_unmatched(store):
    blank = encode_crop(np.full((50, 50, 3), 255, np.uint8))
    push(
        store, replace(report(1, "north", 0), crops=(blank,)), replace(report(1, "south", 40), crops=(blank,))
    )
    assert store.reports.get(["south-1"])["south-1"].decision.status == "unmatched"


def test_a_link_uses_its_own_model(site_file, redis_url, model):
    own = replace(model, weights=model.weights * 1.01)
    own.save(site_file.with_name("own.npz"))
    site_file.write_text(site_file.read_text() + 'model = "own.npz"')
    with closing(Store(redis_url, read_site(site_file))) as store:
        push(store, report(1, "north", 0), report(1, "south", 40))
        assert Operations(store).evidence("south-1", "north-1").model == own.id != model.id


@pytest.mark.parametrize(
    ("headings", "linked"), [((100, 200), True), ((280, 200), False), ((100, 0), False), ((None, 200), True)]
)
def test_a_link_takes_only_the_directions_that_it_names(headings, linked, site_file, redis_url):
    site_file.write_text(site_file.read_text() + 'from_direction = "Right"\nto_direction = "down"')
    reports = [
        replace(one, heading_deg=heading)
        for one, heading in zip((report(1, "north", 0), report(1, "south", 40)), headings, strict=True)
    ]
    with closing(Store(redis_url, read_site(site_file))) as store:
        push(store, *reports)
        offline = match_reports(store.site, reports, load_versions(store.site))["south-1"]
        assert matched(store, "south-1") == offline.matched_report == ("north-1" if linked else None)


def test_a_links_descriptors_weigh_undecided_pairs_and_show_in_the_evidence(site_file, redis_url, model):
    vehicles = [LabelledVehicle([crop(n, "north")], [crop(n, "south")]) for n in range(100, 130)]
    descriptor, calibration = train_descriptors(vehicles, model)
    known = calibration._replace(undecided=(-4, 12), weights=(1, 1, 0.5))  # a fit to so few is unstable
    save_descriptors(descriptor, known, site_file.with_name("own.npz"))
    site_file.write_text(site_file.read_text() + 'descriptors = "own.npz"')
    turned = [
        replace(one, crops=(encode_crop(turn(one.crops[0])),)) if one.camera == "south" else one
        for one in traffic(18)
    ]
    with closing(Store(redis_url, read_site(site_file))) as store:
        push(store, *turned)
        assert_decided_as_in_one_go(store, turned)
        evidence = [Operations(store).evidence(f"south-{n}", f"north-{n}") for n in range(18) if n % 3]
    descriptors = load_versions(store.site)["north", "south"].scorer.cues[1].descriptors
    assert not any(descriptors.is_undecided(one.score) for one in evidence if not one.keypoints)
    shown = next(one for one in evidence if one.keypoints)
    assert shown.keypoints.descriptors == descriptors.id
    assert shown.keypoints.contribution == pytest.approx(
        1 + len(shown.keypoints.matches) ** 0.5 / 2, abs=1e-3
    )
    parts = [shown.baseline, shown.alignment, shown.colour, shown.other_views, shown.keypoints.contribution]
    assert sum(parts) + sum(patch.contribution for patch in shown.patches) == pytest.approx(
        shown.score, abs=0.01
    )


def turn(jpeg):
    image = decode_crop(jpeg)
    warp = cv2.getRotationMatrix2D((image.shape[1] / 2, image.shape[0] / 2), 20, 1)
    return cv2.warpAffine(image, warp, image.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)


def test_a_gateways_two_hour_outage_drained_among_live_reports_ends_with_its_vehicles_matched(store):
    vehicles = range(260)
    seen = {
        camera: [report(n % 60, camera, 30 * n + late_s, f"{camera}-{n}") for n in vehicles]
        for camera, late_s in (("north", 0), ("south", 40))
    }
    push(store, *seen["north"][:10], *seen["south"][:10])
    for start in range(10, 250, 30):
        push(store, *seen["south"][start : start + 30])
    for turn, live in enumerate(range(250, 260)):
        push(store, seen["north"][live], *seen["north"][10 + 24 * turn : 34 + 24 * turn], seen["south"][live])
    records = store.reports.get(one.id for one in seen["south"]).values()
    assert store.reports.require("north-100").late_behind
    assert all(one.decision.matched_report in (None, one.id.replace("south", "north")) for one in records)
    assert sum(one.decision.status == "matched" for one in records) > 0.97 * len(vehicles)


def test_only_so_many_candidates_are_scored(store, monkeypatch):
    monkeypatch.setattr(ledger, "MAX_CANDIDATES", 3)
    push(store, *(report(n, "north", n) for n in range(8)))
    push(store, report(6, "south", 40))
    assert {pair.earlier for pair in store.ledger.incoming(["south-6"])["south-6"]} == {
        f"north-{n}" for n in (5, 6, 7)
    }


def test_workers_that_have_gone_are_forgotten_unless_they_hold_entries(store, client, monkeypatch):
    monkeypatch.setattr(queues, "GONE_AFTER_MS", 0)
    push(store, report(1, "north", 0))
    accept(store, [report(2, "north", 1)])
    store.to_build.take(1)
    Operations(store).retention.tidy()
    keys = Keys(store.site.name)
    assert [len(client.xinfo_consumers(one, queues.GROUP)) for one in (keys.to_build, keys.to_match)] == [
        1,
        0,
    ]
