"""Lists, crops, evidence, errors and the OpenAPI document."""

import jsonschema
import pytest

from tests.support.running import accept, accept_and_drain
from tests.support.samples import report, traffic


def listed_ids(api, path, **parameters):
    """Return the ids on all the pages of a list."""
    items = []
    while True:
        page = api.get(path, params=parameters).json()
        items += page["items"]
        if page["next"] is None:
            return [item["id"] for item in items]
        parameters["cursor"] = page["next"]


def test_paging_gives_each_report_once_even_at_equal_times(api, store):
    accept(store, [report(n, "north", n // 3) for n in range(8)])
    ids = [f"north-{n}" for n in range(8)]
    assert listed_ids(api, "/v1/reports", limit=2, order="oldest") == ids
    assert listed_ids(api, "/v1/reports", limit=3) == ids[::-1]
    one_second = {"since": "2026-01-05T08:00:01Z", "until": "2026-01-05T08:00:02Z"}
    assert listed_ids(api, "/v1/reports", limit=2, **one_second) == ["north-5", "north-4", "north-3"]


def test_lists_are_filtered(api, store):
    # Vehicle 5 looks too unlike itself for a new link, which is cautious.
    accept_and_drain(store, [sent for sent in traffic(7) if not sent.id.endswith("-5")])
    assert listed_ids(api, "/v1/reports", camera="south", status="unmatched", limit=1) == [
        "south-6",
        "south-0",
    ]
    assert listed_ids(api, "/v1/matches", to="south", limit=2) == ["south-4", "south-2", "south-1"]
    assert listed_ids(api, "/v1/matches", **{"from": "south"}) == []
    assert listed_ids(api, "/v1/cameras", limit=1) == ["north", "south"]
    assert listed_ids(api, "/v1/cameras", kind="recording") == []
    assert api.items("/v1/links?to=north") == []
    assert len(api.items("/v1/links?to=south")) == 1


def test_a_match_leads_to_its_crops_and_evidence(api, store, model):
    earlier = report(1, "north", 0)
    later = report(1, "south", 40)
    accept_and_drain(store, [earlier, later])
    (match,) = api.items("/v1/matches")
    assert match["from"] == "north"
    assert match["to"] == "south"
    assert match["travel_time_s"] == 40
    assert match["speed_kmh"] == 54
    assert api.get(match["matched_crop_url"]).content == earlier.crops[0]
    assert api.get(match["crop_url"]).content == later.crops[0]

    evidence = api.get(match["evidence_url"]).json()
    assert evidence["candidate"] == "north-1"
    assert evidence["model"] == model.id
    assert sum(patch["contribution"] for patch in evidence["patches"]) > 0
    assert api.get("/v1/evidence/north-1").status_code == 404


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/v1/reports/nothing", 404),
        ("/v1/crops/nothing", 404),
        ("/nothing", 404),
        ("/v1/reports?camera=east", 422),
        ("/v1/reports?cursor=%25%25", 422),
        ("/v1/matches?limit=0", 422),
        ("/v1/matches?camera=north", 422),
        ("/v1/matches?since=2026-01-05T08:00:00", 422),
    ],
)
def test_errors_are_problem_documents(path, status, api):
    response = api.get(path)
    assert response.headers["Content-Type"] == "application/problem+json"
    assert response.status_code == response.json()["status"] == status


def test_ready_waits_for_the_workers(api, warm):
    assert api.get("/readyz").status_code == 503
    warm.set()
    assert api.get("/readyz").status_code == 200


def test_the_openapi_examples_fit_their_schemas(api):
    document = api.get("/openapi.json").json()
    view = document["components"]["schemas"]["ReportView"]
    jsonschema.validate(view["examples"][0], view | {"components": document["components"]})
    for path in ("/v1/reports", "/v1/reports/batch"):
        body = document["paths"][path]["post"]["requestBody"]["content"]["application/json"]
        jsonschema.validate(body["example"], body["schema"])
