"""Reports on their way through the builder and the matcher, on a real Redis."""

import math
import time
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
from hypothesis import Phase, given, settings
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
from tests.support.offline import match_reports, match_under_history
from tests.support.running import accept, drain, eventually
from tests.support.samples import TWO_CAMERAS, crop, report, traffic

ONWARD_LINK = """
[[cameras]]
id = "east"

[[links]]
from = "south"
to = "east"
travel_time_s = [1, 9]
"""


def push(store, *reports):
    accept(store, reports)
    drain(store)


def decision_of(store, report_id):
    return store.reports.require(report_id).decision


def match_of(store, report_id):
    return decision_of(store, report_id).matched_report


def store_with_settings(site_file, redis_url, settings_text):
    """Open a store after adding text to the site file. Keys with no table of their own go to its link."""
    site_file.write_text(site_file.read_text() + settings_text)
    return closing(Store(redis_url, read_site(site_file)))


def assert_decided_as_offline(store, reports):
    """Offline links learn up to the last report, while live ones wait for more. So the history is given."""
    expected = match_under_history(store.site, reports, store.links.link_versions().timelines)
    assert sum(decision.status == "matched" for decision in expected.values()) > len(reports) / 4
    decisions = {report_id: record.decision for report_id, record in store.reports.get(expected).items()}
    assert decisions == expected


def assert_only_a_dead_letter_is_left(store):
    backlog = Operations(store).backlog()
    assert backlog.total == 0
    assert backlog.dead_letters == 1


def work_in_parallel(store, worker_count):
    """Run this many builders and as many matchers until the backlog is empty."""
    stop = Event()

    def work(worker):
        while not stop.is_set():
            if not loop.work_once(worker.queue, worker.handle, stop):
                worker.when_idle()

    builders = [Builder(store) for _ in range(worker_count)]
    matchers = [Matcher(store) for _ in range(worker_count)]
    with ThreadPoolExecutor(2 * worker_count) as pool:
        futures = [pool.submit(work, worker) for worker in builders + matchers]
        try:
            eventually(lambda: Operations(store).backlog().total == 0)
        finally:
            stop.set()
    for future in futures:
        future.result()


@settings(max_examples=6, phases=[Phase.generate])  # shrinking a failure would take minutes
@given(random=st.randoms(use_true_random=True), worker_count=st.integers(1, 3), batch_size=st.integers(1, 8))
def test_decisions_depend_neither_on_arrival_order_nor_on_workers(
    random, worker_count, batch_size, redis_url
):
    reports = traffic(24)
    random.shuffle(reports)
    site = Site.model_validate(tomllib.loads(TWO_CAMERAS) | {"name": uuid.uuid4().hex})
    with closing(Store(redis_url, site)) as store, patch.object(loop, "BATCH_SIZE", batch_size):
        accept(store, reports)
        work_in_parallel(store, worker_count)
        assert store.links.link_versions().histories["north", "south"].calibrations[-1].reports
        assert_decided_as_offline(store, reports)


@pytest.mark.parametrize("upstream_first", [True, False])
@pytest.mark.parametrize(
    ("travel_s", "inside"), [(19.999999, False), (20, True), (80, True), (80.000001, False)]
)
def test_the_window_is_a_hard_bound(travel_s, inside, upstream_first, store):
    reports = [report(1, "north", 0), report(1, "south", travel_s)]
    if not upstream_first:
        reports.reverse()
    push(store, *reports)
    assert match_of(store, "south-1") == ("north-1" if inside else None)


def test_what_a_dead_worker_held_is_taken_over(store, monkeypatch):
    reports = traffic(12)
    accept(store, reports)
    store.to_build.take(3)  # a builder dies with these
    Builder(store).handle(store.to_build.take(100))

    # A matcher dies with these, just after it has offered them as candidates.
    entries = store.to_match.take(4)
    records = store.reports.get(entry.report_id for entry in entries)
    store.ledger.offer(records.values(), store.links.link_versions().timelines)

    monkeypatch.setattr(queues, "RECLAIM_AFTER_MS", 0)
    drain(store)
    assert_decided_as_offline(store, reports)


def test_handling_twice_changes_nothing(store):
    accept(store, traffic(12))
    entries = store.to_build.take(100)
    for _ in range(2):
        Builder(store).handle(entries)
    drain(store)
    assert_decided_as_offline(store, traffic(12))
    assert store.events.last_number() == len(entries)


def test_a_report_that_cannot_be_handled_is_set_aside_and_holds_up_no_other(store):
    damaged = replace(report(2, "north", 1), crops=(b"not a JPEG",))
    push(store, damaged, report(1, "north", 0), report(1, "south", 40))
    assert_only_a_dead_letter_is_left(store)
    assert match_of(store, "south-1") == "north-1"


def test_a_broken_crop_does_not_keep_a_link_from_measuring_its_cameras(store):
    damaged = replace(report(50, "south", 1), crops=(b"not a JPEG",))
    push(store, damaged, *traffic(40))
    assert_only_a_dead_letter_is_left(store)
    assert store.links.link_versions().histories["north", "south"].profiles[-1].cameras.later.bands


def test_a_report_that_kills_every_worker_is_set_aside(store, monkeypatch):
    monkeypatch.setattr(queues, "RECLAIM_AFTER_MS", 0)
    accept(store, [report(1, "north", 0)])
    for _ in range(queues.MAX_DELIVERIES):
        assert len(store.to_build.take(1)) == 1
    assert store.to_build.take(1) == []
    assert_only_a_dead_letter_is_left(store)


def test_an_identifier_is_stored_to_expire_and_is_rebuilt_once_it_has(store, client):
    lifetime_s = 80 + store.site.lateness_s  # the longest trip, and then the wait for late reports
    started_at = time.monotonic()
    push(store, report(1, "north", 0))
    key = Keys(store.site.name).templates(store.reports.require("north-1").crop_digests[0])
    remaining_s = client.ttl(key)
    elapsed_s = math.ceil(time.monotonic() - started_at)
    assert lifetime_s - elapsed_s <= remaining_s <= lifetime_s

    client.delete(key)
    push(store, report(1, "south", 40))
    assert match_of(store, "south-1") == "north-1"


def test_workers_go_on_when_redis_has_lost_their_groups(store, client):
    push(store, report(2, "north", 0), report(2, "south", 40))
    client.delete(*client.keys(f"*{store.site.name}*"))
    push(store, report(1, "north", 0), report(1, "south", 40))
    assert match_of(store, "south-1") == "north-1"


def test_a_late_report_matches_what_is_free_and_displaces_nothing(store):
    two_hours_on = [report(3, "north", 7200), report(4, "north", 7205)]  # one alone would be a stray
    push(store, report(1, "north", 0), report(1, "south", 40), report(2, "south", 45), *two_hours_on)
    push(store, report(2, "north", 5), report(1, "north", 1, "twin"))
    assert match_of(store, "south-1") == "north-1"
    assert match_of(store, "south-2") == "north-2"


def test_a_newer_camera_on_another_link_makes_no_report_late(site_file, redis_url):
    two_hours_on = replace(report(2, "north", 7200), camera="east")
    with store_with_settings(site_file, redis_url, ONWARD_LINK) as store:
        push(store, two_hours_on, report(1, "north", 0), report(1, "south", 40))
        assert [pair.late for pair in store.ledger.incoming(["south-1"])["south-1"]] == [False]


def test_twins_in_time_are_ambiguous(store):
    push(store, report(1, "north", 0), report(1, "south", 40), report(1, "north", 1, "twin"))
    decision = decision_of(store, "south-1")
    assert decision.status == "ambiguous"
    assert {candidate.report for candidate in decision.candidates} == {"north-1", "twin"}


def test_a_lone_candidate_on_an_empty_road_is_judged_on_its_appearance(store):
    same_vehicle = [report(1, "north", 0), report(1, "south", 40)]
    different_vehicles = [report(2, "north", 300), report(4, "south", 340)]
    push(store, *same_vehicle, *different_vehicles)
    assert match_of(store, "south-1") == "north-1"
    assert match_of(store, "south-4") is None


def test_blank_crops_are_unmatched(store):
    blank = encode_crop(np.full((50, 50, 3), 255, np.uint8))
    earlier = replace(report(1, "north", 0), crops=(blank,))
    later = replace(report(1, "south", 40), crops=(blank,))
    push(store, earlier, later)
    assert decision_of(store, "south-1").status == "unmatched"


def test_a_link_uses_its_own_model(site_file, redis_url, model):
    link_model = replace(model, weights=model.weights * 1.01)
    link_model.save(site_file.with_name("link.npz"))
    assert link_model.id != model.id
    with store_with_settings(site_file, redis_url, 'model = "link.npz"') as store:
        push(store, report(1, "north", 0), report(1, "south", 40))
        assert Operations(store).evidence("south-1", "north-1").model == link_model.id


@pytest.mark.parametrize(
    ("north_heading_deg", "south_heading_deg", "expected_match"),
    [(100, 200, "north-1"), (280, 200, None), (100, 0, None), (None, 200, "north-1")],
)
def test_a_link_takes_only_the_directions_that_it_names(
    north_heading_deg, south_heading_deg, expected_match, site_file, redis_url
):
    reports = [
        replace(report(1, "north", 0), heading_deg=north_heading_deg),
        replace(report(1, "south", 40), heading_deg=south_heading_deg),
    ]
    with store_with_settings(
        site_file, redis_url, 'from_direction = "Right"\nto_direction = "down"'
    ) as store:
        push(store, *reports)
        offline = match_reports(store.site, reports, load_versions(store.site))
        assert match_of(store, "south-1") == expected_match
        assert offline["south-1"].matched_report == expected_match


def rotated_if_south(original):
    """Return the report with its crop rotated by 20 degrees, if it is from the south camera."""
    if original.camera != "south":
        return original
    image = decode_crop(original.crops[0])
    height, width = image.shape[:2]
    warp = cv2.getRotationMatrix2D((width / 2, height / 2), angle=20, scale=1)
    rotated = cv2.warpAffine(image, warp, (width, height), borderMode=cv2.BORDER_REPLICATE)
    return replace(original, crops=(encode_crop(rotated),))


@pytest.mark.slow
def test_a_links_descriptors_weigh_undecided_pairs_and_show_in_the_evidence(site_file, redis_url, model):
    vehicles = [LabelledVehicle([crop(n, "north")], [crop(n, "south")]) for n in range(100, 130)]
    descriptor, calibration = train_descriptors(vehicles, model)
    # A fit to so few vehicles is unstable, so the test sets the calibration itself.
    calibration = calibration._replace(undecided=(-4, 12), weights=(1, 1, 0.5))
    save_descriptors(descriptor, calibration, site_file.with_name("link.npz"))
    reports = [rotated_if_south(original) for original in traffic(18)]
    seen_by_both = [vehicle for vehicle in range(18) if vehicle % 3 != 0]

    with store_with_settings(site_file, redis_url, 'descriptors = "link.npz"') as store:
        push(store, *reports)
        assert_decided_as_offline(store, reports)
        operations = Operations(store)
        all_evidence = [operations.evidence(f"south-{n}", f"north-{n}") for n in seen_by_both]

    descriptors = load_versions(store.site)["north", "south"].scorer.cues[1].descriptors
    for evidence in all_evidence:
        assert evidence.keypoints or not descriptors.is_undecided(evidence.cues[0].log_ratio)

    evidence = next(evidence for evidence in all_evidence if evidence.keypoints)
    keypoints = evidence.keypoints
    assert keypoints.descriptors == descriptors.id
    unweighted = 1 + 0.5 * math.sqrt(len(keypoints.matches))
    assert keypoints.contribution == pytest.approx(evidence.cues[0].weight * unweighted, abs=1e-3)
    parts = [evidence.baseline, evidence.alignment, evidence.colour, evidence.other_views]
    parts += [scored_patch.contribution for scored_patch in evidence.patches]
    assert sum(parts) + keypoints.contribution == pytest.approx(evidence.score, abs=0.01)


@pytest.mark.slow
def test_a_gateways_two_hour_outage_drained_among_live_reports_ends_with_its_vehicles_matched(store):
    vehicle_count = 260
    north = [report(n % 60, "north", 30 * n, f"north-{n}") for n in range(vehicle_count)]
    south = [report(n % 60, "south", 30 * n + 40, f"south-{n}") for n in range(vehicle_count)]
    push(store, *north[:10], *south[:10])

    # The north gateway is down for vehicles 10 to 249.
    for start in range(10, 250, 30):
        push(store, *south[start : start + 30])

    # It is back, and sends 24 of its delayed reports with each new one.
    for new, start in zip(range(250, 260), range(10, 250, 24), strict=True):
        push(store, north[new], *north[start : start + 24], south[new])

    assert store.reports.require("north-100").late_behind
    records = store.reports.get(later.id for later in south).values()
    for record in records:
        assert record.decision.matched_report in (None, record.id.replace("south", "north"))
    assert sum(record.decision.status == "matched" for record in records) > 0.97 * vehicle_count


def test_only_so_many_candidates_are_scored(store, monkeypatch):
    monkeypatch.setattr(ledger, "MAX_CANDIDATES", 3)
    push(store, *(report(n, "north", n) for n in range(8)))
    push(store, report(6, "south", 40))
    pairs = store.ledger.incoming(["south-6"])["south-6"]
    assert {pair.earlier for pair in pairs} == {"north-5", "north-6", "north-7"}


def test_workers_that_have_gone_are_forgotten_unless_they_hold_entries(store, client, monkeypatch):
    monkeypatch.setattr(queues, "GONE_AFTER_MS", 0)
    push(store, report(1, "north", 0))
    accept(store, [report(2, "north", 1)])
    store.to_build.take(1)
    Operations(store).retention.tidy()
    keys = Keys(store.site.name)
    assert len(client.xinfo_consumers(keys.to_build, queues.GROUP)) == 1
    assert len(client.xinfo_consumers(keys.to_match, queues.GROUP)) == 0
