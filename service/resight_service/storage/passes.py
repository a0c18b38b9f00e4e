"""The members of a camera's index of passes: what the statistics and the links need of each report."""

import json

from resight.analytics.passes import NO_LABELS, Labels
from resight.common.reports import Pass
from resight_service.storage.keys import parse_members
from resight_service.storage.records import Record


def labels_of(record: Record) -> Labels:
    return record.vehicle_class, record.entry_line, record.exit_line


def pass_member(record: Record, with_labels: bool = True) -> str:
    """Return a report's time, id and heading as a JSON array, followed by its labels if it has any.

    Format version 1 stored no labels.
    """
    heading_deg = None if record.heading_deg is None else float(record.heading_deg)
    labels = labels_of(record)
    is_labelled = with_labels and labels != NO_LABELS
    return json.dumps([record.time_us, record.id, heading_deg, *(labels if is_labelled else ())])


def parse_passes(camera: str, members: list[bytes]) -> list[Pass]:
    return [
        Pass(time_us, report_id, camera, *heading_and_labels)
        for time_us, report_id, *heading_and_labels in parse_members(members)
    ]
