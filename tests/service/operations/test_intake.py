from dataclasses import replace

import pytest

from resight_service.operations.intake import Intake
from resight_service.operations.site_operations import Operations
from resight_service.telemetry.metrics import REGISTRY
from tests.support.samples import report

RESULTS = ("accepted", "duplicate", "conflict", "rejected")


def received():
    return {
        result: REGISTRY.get_sample_value("resight_received_total", {"result": result}) or 0
        for result in RESULTS
    }


@pytest.mark.parametrize(
    ("accept", "conflict_result"), [(Intake.accept, "conflict"), (Intake.accept_pushed, "rejected")]
)
def test_each_report_is_counted_once_under_its_result(accept, conflict_result, store):
    first = report(1, "north", 0)
    conflicting = replace(first, time_us=first.time_us + 1)
    expected = received()
    for result in ("accepted", "duplicate", conflict_result):
        expected[result] += 1

    outcomes = accept(Operations(store).intake, [first, first, conflicting])

    assert outcomes == ["accepted", "duplicate", "conflict"]
    assert received() == expected
