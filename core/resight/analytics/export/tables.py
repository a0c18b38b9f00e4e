"""Writing the statistics as CSV, for a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import pairwise
from typing import get_args
from zoneinfo import ZoneInfo

from resight.analytics.network import bridged_cameras
from resight.analytics.observations import Pass
from resight.analytics.origin_destination import Estimate, OriginDestination
from resight.analytics.travel_times import Figures, TravelTimes
from resight.analytics.volumes import CameraVolumes
from resight.common.directions import DirectionName
from resight.common.times import to_datetime
from resight.site import Site

Rows = Iterator[Sequence[object]]  # the header first

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_DIRECTIONS: tuple[DirectionName, ...] = get_args(DirectionName)


def spreadsheet_text(text: str) -> str:
    """Escape text for a CSV cell, so that a spreadsheet will not run it as a formula."""
    looks_like_formula = text.lstrip(" \n").startswith(_FORMULA_STARTS)
    return f"'{text}" if looks_like_formula else text


def to_csv(rows: Rows, zone: str) -> bytes:
    """Return the rows as CSV, with a byte order mark that tells Excel that it is UTF-8."""
    text = io.StringIO()
    writer = csv.writer(text)
    for row in rows:
        writer.writerow([_to_cell(value, zone) for value in row])
    return text.getvalue().encode("utf-8-sig")


def _to_cell(value: object, zone: str) -> object:
    if isinstance(value, datetime):
        # The offset tells apart the two hours that read the same when summer time ends.
        return value.astimezone(ZoneInfo(zone)).isoformat(" ", "seconds")
    if isinstance(value, str):
        return spreadsheet_text(value)
    return value


def travel_time_rows(routes: Iterable[TravelTimes]) -> Rows:
    yield "from", "to", "via", *Figures.model_fields
    for route in routes:
        first, *via, last = route.cameras
        for figures in route.intervals:
            yield first, last, " > ".join(via), *dict(figures).values()


def volume_rows(cameras: Iterable[CameraVolumes]) -> Rows:
    """Yield a row for each camera and interval. Directions are blank where no report had one."""
    yield "camera", "start", "end", "count", "coverage", *_DIRECTIONS
    for camera in cameras:
        for volume in camera.intervals:
            count_if_absent = 0 if volume.by_direction else None
            by_direction = [volume.by_direction.get(name, count_if_absent) for name in _DIRECTIONS]
            yield camera.camera, volume.start, volume.end, volume.count, volume.coverage, *by_direction


def origin_destination_rows(table: OriginDestination) -> Rows:
    """Yield a row for each flow, and then one, with no destination, for each camera's unmatched vehicles."""
    estimate_columns = ("count", "corrected", "low", "high")
    yield "start", "end", "origin", "destination", "kind", *estimate_columns, "share", "corrected_share"
    for flow in table.flows:
        kind = "u_turn" if flow.u_turn else "through"
        shares = (flow.share, flow.corrected_share)
        yield table.start, table.end, flow.origin, flow.destination, kind, *_estimate_cells(flow), *shares
    for camera in table.cameras:
        estimate = _estimate_cells(camera.unmatched)
        yield table.start, table.end, camera.camera, None, "unmatched", *estimate, None, None


def _estimate_cells(estimate: Estimate) -> tuple[float, ...]:
    return estimate.count, estimate.corrected, estimate.low, estimate.high


def journey_rows(site: Site, journeys: Iterable[Sequence[Pass]]) -> Rows:
    """Yield a row for each report of each journey past two cameras or more."""
    yield "journey", "step", "report", "camera", "time", "travel_time_s", "missed_cameras"
    missed_by_link = {link.key: " > ".join(bridged_cameras(site, link)) for link in site.links}
    for journey in journeys:
        if len(journey) < 2:
            continue
        first = journey[0]
        yield first.id, 1, first.id, first.camera, to_datetime(first.time_us), None, None
        for step, (earlier, later) in enumerate(pairwise(journey), 2):
            travel_s = round((later.time_us - earlier.time_us) / 1e6, 3)
            missed = missed_by_link[earlier.camera, later.camera]
            yield first.id, step, later.id, later.camera, to_datetime(later.time_us), travel_s, missed
