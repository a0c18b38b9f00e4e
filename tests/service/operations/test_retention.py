from dataclasses import replace

import pytest

from resight_service.storage.keys import Keys
from tests.support.running import accept, drain, everything_stored
from tests.support.samples import report, traffic

HOUR_US = 3_600_000_000
DAY_S = 86_400
STATISTICS_PATHS = ("/v1/travel-times", "/v1/volumes", "/v1/origin-destination")


def read_statistics(api):
    return [api.get(path).json() for path in STATISTICS_PATHS]


def key_families(client, store):
    """Return the first word of each stored key that has further parts, such as "report" or "stream"."""
    families = set()
    for key in everything_stored(client, store):
        _prefix, _site, family, *further_parts = key.split(":")
        if further_parts:
            families.add(family)
    return families


def test_crops_then_reports_then_statistics_go_and_nothing_of_a_vehicle_is_left(
    api, store, client, sweep_after
):
    start_ms = store.arrivals.now_ms()
    in_one_frame = [replace(report(vehicle, "north", 90), heading_deg=90.0 * vehicle) for vehicle in (40, 41)]
    twins = [report(42, "north", 100), report(42, "north", 101, "twin"), report(42, "south", 140)]
    accept(store, [*traffic(24), *in_one_frame, report(40, "south", 130), report(41, "south", 135), *twins])
    drain(store)
    api.put("/v1/reviews/south-1", json={"verdict": "confirm"})
    statistics = read_statistics(api)
    match_count = api.get("/v1/status").json()["matches"]

    sweep_after(DAY_S - 60, from_ms=start_ms)
    assert api.get("/v1/evidence/south-2").status_code == 200

    # Crops and pair scores go, except for a confirmed report's crops. Reviews still work.
    sweep_after(DAY_S + 60)
    assert api.get("/v1/crops/south-2").status_code == 404
    assert api.get("/v1/evidence/south-2").status_code == 404
    assert api.get("/v1/crops/south-1").status_code == 200
    assert key_families(client, store).isdisjoint(
        {"identifiers", "signatures", "incoming", "outgoing", "offered"}
    )
    rejected = api.put("/v1/reviews/south-2", json={"verdict": "reject"}).json()
    assert rejected["decision"]["status"] == "unmatched"
    assert api.delete("/v1/reviews/south-2").json()["decision"]["matched_report"] == "north-2"
    assert api.get("/v1/status").json()["matches"] == match_count

    # Reports go. The statistics stay, and only the audit log still names a report.
    sweep_after(7 * DAY_S + 60)
    assert api.decisions() == {}
    assert api.get("/v1/journeys", params={"format": "csv"}).text.count("\n") == 1
    assert read_statistics(api) == statistics
    stored = everything_stored(client, store)
    keys_naming_a_report = [key for key, content in stored.items() if "south-" in key + content]
    assert keys_naming_a_report == [Keys(store.site.name).audit]

    # The statistics and the audit log go.
    sweep_after(400 * DAY_S + 60)
    assert key_families(client, store) == {"stream", "assessment"}
    assert api.get("/v1/audit").json()["items"] == []


@pytest.mark.parametrize("expired_camera", ["north", "south"])
def test_statistics_hold_while_only_one_end_of_each_trip_has_expired(
    expired_camera, api, store, client, sweep_after
):
    reports = traffic(24)
    accept(store, reports)
    drain(store)
    statistics = read_statistics(api)

    expired_ids = [sent.id for sent in reports if sent.camera == expired_camera]
    eight_days_ago_ms = store.arrivals.now_ms() - 1000 * 8 * DAY_S
    client.zadd(Keys(store.site.name).arrivals, dict.fromkeys(expired_ids, eight_days_ago_ms))
    sweep_after(0)

    assert len(api.decisions()) == 20
    assert read_statistics(api) == statistics
    assert api.get("/v1/journeys").status_code == 200


def test_memory_is_flat_over_ten_retention_periods(store, client, sweep_after):
    reports = traffic(30)
    sizes = []
    for period in range(10):
        shifted = [
            replace(sent, id=f"{period}-{sent.id}", time_us=sent.time_us + period * HOUR_US)
            for sent in reports
        ]
        accept(store, shifted)
        drain(store)
        sizes.append(sum(len(key + content) for key, content in everything_stored(client, store).items()))
        sweep_after(401 * DAY_S)
    assert max(sizes[5:]) < 1.01 * min(sizes[1:5])


def test_a_refused_or_repeated_report_leaves_no_crop_behind(store, client, sweep_after):
    first = report(1, "north", 0)
    second = report(2, "north", 1)
    accept(store, [first])
    sweep_after(2 * DAY_S)
    accept(store, [second])

    outcomes = accept(store, [first, second, replace(second, crops=first.crops)])

    assert outcomes == ["duplicate", "duplicate", "conflict"]
    assert [client.get(key) for key in client.keys(f"*{store.site.name}:crop:*")] == [second.crops[0]]
