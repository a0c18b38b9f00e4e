"""The statistics as CSV, for a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import pairwise
from typing import get_args
from zoneinfo import ZoneInfo

from resight.analytics.network import bridged_cameras
from resight.analytics.observations import Pass
from resight.analytics.origin_destination import OriginDestination
from resight.analytics.travel_times import Figures, TravelTimes
from resight.analytics.volumes import CameraVolumes
from resight.common.directions import DirectionName
from resight.common.times import to_datetime
from resight.site import Site

Rows = Iterator[Sequence[object]]  # the header first


def spreadsheet_text(text: str) -> str:
    """Text for a CSV cell, which a spreadsheet will not run as a formula."""
    return f"'{text}" if text.lstrip(" \n").startswith(("=", "+", "-", "@", "\t", "\r")) else text


def to_csv(rows: Rows, zone: str) -> bytes:
    """Times have their offsets, so an hour that repeats stays two. The BOM tells Excel that it is UTF-8."""

    def cell(value: object) -> object:
        if isinstance(value, datetime):
            return value.astimezone(ZoneInfo(zone)).isoformat(" ", "seconds")
        return spreadsheet_text(value) if isinstance(value, str) else value

    csv.writer(text := io.StringIO()).writerows(map(cell, row) for row in rows)
    return text.getvalue().encode("utf-8-sig")


def travel_time_rows(routes: Iterable[TravelTimes]) -> Rows:
    yield "from", "to", "via", *Figures.model_fields
    for route in routes:
        first, *via, last = route.cameras
        for figures in route.intervals:
            yield first, last, " > ".join(via), *dict(figures).values()


def volume_rows(cameras: Iterable[CameraVolumes]) -> Rows:
    yield "camera", "start", "end", "count", "coverage", *get_args(DirectionName)
    for camera in cameras:
        for one in camera.intervals:
            by_direction = (
                one.by_direction.get(name, 0 if one.by_direction else None)
                for name in get_args(DirectionName)
            )
            yield camera.camera, one.start, one.end, one.count, one.coverage, *by_direction


def origin_destination_rows(table: OriginDestination) -> Rows:
    """Vehicles seen at one camera only have no destination."""
    estimate = "count", "corrected", "low", "high"
    yield "start", "end", "origin", "destination", "kind", *estimate, "share", "corrected_share"
    for flow in table.flows:
        ends = flow.origin, flow.destination, "u_turn" if flow.u_turn else "through"
        yield (
            table.start,
            table.end,
            *ends,
            *(getattr(flow, name) for name in estimate),
            flow.share,
            flow.corrected_share,
        )
    for camera in table.cameras:
        yield (
            table.start,
            table.end,
            camera.camera,
            None,
            "unmatched",
            *dict(camera.unmatched).values(),
            None,
            None,
        )


def journey_rows(site: Site, journeys: Iterable[Sequence[Pass]]) -> Rows:
    """One for each report of each journey past two cameras or more."""
    yield "journey", "step", "report", "camera", "time", "travel_time_s", "missed_cameras"
    missed = {link.key: " > ".join(bridged_cameras(site, link)) for link in site.links}
    for journey in (journey for journey in journeys if len(journey) > 1):
        first = journey[0]
        yield first.id, 1, first.id, first.camera, to_datetime(first.time_us), None, None
        for step, (before, one) in enumerate(pairwise(journey), 2):
            travel_s, via = (one.time_us - before.time_us) / 1e6, missed[before.camera, one.camera]
            yield first.id, step, one.id, one.camera, to_datetime(one.time_us), round(travel_s, 3), via
