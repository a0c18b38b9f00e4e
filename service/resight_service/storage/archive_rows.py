"""The packed row that stands for an expired report: its time, heading and predecessor, and no id."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from resight.analytics.passes import report_tag
from resight_service.storage.keys import short_code
from resight_service.storage.records import Record

UNMATCHED = 0
MATCHED = 1
AMBIGUOUS = 2

ROW_FORMAT = np.dtype(
    [
        ("time_us", "<i8"),
        ("tag", "<u2"),  # tells apart the reports of one camera and instant, such as those of one frame
        ("heading_deg", "<f2"),  # NaN if unknown
        ("status", "u1"),
        ("from_camera", "V6"),  # the short code of the best candidate's camera, unless unmatched
        ("travel_us", "<i8"),  # if matched
        ("from_tag", "<u2"),  # if matched
    ]
)


class _Row(NamedTuple):
    """One row, with its fields in the order of `ROW_FORMAT`."""

    time_us: int
    tag: int
    heading_deg: float
    status: int = UNMATCHED
    from_camera: bytes = bytes(6)
    travel_us: int = 0
    from_tag: int = 0


def encode_rows(records: Iterable[Record]) -> bytes:
    return np.array([_to_row(record) for record in records], ROW_FORMAT).tobytes()


def decode_rows(content: bytes | None) -> NDArray[np.void]:
    return np.frombuffer(content or b"", ROW_FORMAT)


def without_trips_from(camera: str, content: bytes | None) -> bytes | None:
    """Return the rows with those that came from the camera made unmatched, or None if none did."""
    rows = decode_rows(content).copy()
    is_from_camera = rows["from_camera"] == np.void(short_code(camera))
    if not is_from_camera.any():
        return None
    blank_row = np.zeros(1, ROW_FORMAT)
    for field in ("status", "from_camera", "travel_us", "from_tag"):
        rows[field][is_from_camera] = blank_row[field]
    return rows.tobytes()


def _to_row(record: Record) -> _Row:
    heading_deg = np.nan if record.heading_deg is None else record.heading_deg
    row = _Row(time_us=record.time_us, tag=report_tag(record.id), heading_deg=heading_deg)
    decision = record.decision
    if decision.status not in ("matched", "ambiguous") or not decision.candidates:
        return row
    best = decision.candidates[0]
    if decision.status == "ambiguous":
        return row._replace(status=AMBIGUOUS, from_camera=short_code(best.camera))
    return row._replace(
        status=MATCHED,
        from_camera=short_code(best.camera),
        travel_us=round(best.travel_time_s * 1e6),
        from_tag=report_tag(best.report),
    )
