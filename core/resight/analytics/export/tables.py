"""Writing the statistics as CSV, for a spreadsheet.

A table's columns depend on the classes in all of it. So where a function takes `totals`, those give the
columns and need no intervals, and the figures themselves may be worked out one by one as they are written.
"""

import codecs
import csv
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import IO
from zoneinfo import ZoneInfo

import numpy as np

from resight.analytics.classes import UNKNOWN_CLASS
from resight.analytics.movements import CameraMovements
from resight.analytics.network import bridged_cameras
from resight.analytics.observations import Observations
from resight.analytics.origin_destination import Estimate, FlowTable
from resight.analytics.travel_times import ClassFigures, Figures, TravelTimes
from resight.analytics.volumes import CameraVolumes
from resight.analytics.ways import DIRECTIONS
from resight.common.times import to_datetime

Rows = Iterator[Sequence[object]]  # the header first

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def spreadsheet_text(text: str) -> str:
    """Escape text for a CSV cell, so that a spreadsheet will not run it as a formula."""
    looks_like_formula = text.lstrip(" \n").startswith(_FORMULA_STARTS)
    return f"'{text}" if looks_like_formula else text


def write_csv(rows: Rows, zone: str, file: IO[bytes]) -> None:
    """Write the rows as CSV, with a byte order mark that tells Excel that it is UTF-8."""
    writer = csv.writer(codecs.getwriter("utf-8-sig")(file))
    for row in rows:
        writer.writerow([_to_cell(value, zone) for value in row])


def to_csv(rows: Rows, zone: str) -> bytes:
    content = io.BytesIO()
    write_csv(rows, zone, content)
    return content.getvalue()


def _to_cell(value: object, zone: str) -> object:
    if isinstance(value, datetime):
        # The offset tells apart the two hours that read the same when summer time ends.
        return value.astimezone(ZoneInfo(zone)).isoformat(" ", "seconds")
    if isinstance(value, str):
        return spreadsheet_text(value)
    return value


def travel_time_rows(totals: Sequence[TravelTimes], routes: Iterable[TravelTimes]) -> Rows:
    """Yield a row for each route and interval. Each class that occurs has its count and median last."""
    fields = [name for name in Figures.model_fields if name != "by_class"]
    classes = _classes_in(route.summary.by_class for route in totals)
    class_columns = [f"{figure}_{name}" for name in classes for figure in ("count", "median_s")]
    yield "from", "to", "via", *fields, "route", *class_columns
    for route in routes:
        first, *via, last = route.cameras
        for figures in route.intervals:
            cells = [getattr(figures, name) for name in fields]
            cells.append(" > ".join(route.route or ()))
            for name in classes:
                of_class = figures.by_class.get(name, ClassFigures(count=0))
                cells += [of_class.count, of_class.median_s]
            yield first, last, " > ".join(via), *cells


def volume_rows(totals: Sequence[CameraVolumes], cameras: Iterable[CameraVolumes]) -> Rows:
    """Yield a row for each camera and interval. Directions are blank where no report had one."""
    classes = _classes_in(camera.summary.by_class for camera in totals)
    yield "camera", "start", "end", "count", "coverage", *DIRECTIONS, "surveyed", *_count_columns(classes)
    for camera in cameras:
        for volume in camera.intervals:
            count_if_absent = 0 if volume.by_direction else None
            by_direction = [volume.by_direction.get(name, count_if_absent) for name in DIRECTIONS]
            by_class = [None if volume.count is None else volume.by_class.get(name, 0) for name in classes]
            counts = (camera.camera, volume.start, volume.end, volume.count, volume.coverage)
            yield *counts, *by_direction, volume.surveyed, *by_class


def movement_rows(totals: Sequence[CameraMovements], cameras: Iterable[CameraMovements]) -> Rows:
    """Yield a row for each camera, interval and movement that occurs at any time in the period."""
    classes = _classes_in(movement.by_class for camera in totals for movement in camera.summary.movements)
    columns = ("camera", "start", "end", "entry_line", "exit_line", "count", "coverage", "surveyed")
    yield *columns, *_count_columns(classes)
    for camera in cameras:
        for counts in camera.intervals:
            by_lines = {(found.entry_line, found.exit_line): found.by_class for found in counts.movements}
            is_watched = counts.count is not None
            for movement in camera.summary.movements:
                lines = (movement.entry_line, movement.exit_line)
                by_class = by_lines.get(lines, {})
                count = sum(by_class.values()) if is_watched else None
                class_cells = [by_class.get(name, 0) if is_watched else None for name in classes]
                shares = (counts.coverage, counts.surveyed)
                yield camera.camera, counts.start, counts.end, *lines, count, *shares, *class_cells


def origin_destination_rows(totals: FlowTable, tables: Iterable[FlowTable]) -> Rows:
    """Yield a row for each flow, and then one, with no destination, for each camera's unmatched vehicles."""
    estimates: list[Estimate] = [*totals.flows, *(camera.unmatched for camera in totals.cameras)]
    classes = _classes_in(estimate.by_class for estimate in estimates)

    def cells(estimate: Estimate, shares: Sequence[float | None], coverage: float) -> Sequence[object]:
        figures = (estimate.count, estimate.corrected, estimate.low, estimate.high, *shares)
        by_class = (estimate.by_class.get(name, 0) for name in classes)
        return *figures, estimate.is_corrected, coverage, *by_class

    figure_columns = ("count", "corrected", "low", "high", "share", "corrected_share", "is_corrected")
    end_columns = ("origin", "destination", "kind")
    yield "start", "end", *end_columns, *figure_columns, "coverage", *_count_columns(classes)
    for table in tables:
        coverages = {camera.camera: camera.coverage for camera in table.cameras}
        for flow in table.flows:
            kind = "u_turn" if flow.u_turn else "through"
            coverage = min(coverages.get(flow.origin, 0), coverages.get(flow.destination, 0))
            figures = cells(flow, (flow.share, flow.corrected_share), coverage)
            yield table.start, table.end, flow.origin, flow.destination, kind, *figures
        for camera in table.cameras:
            figures = cells(camera.unmatched, (None, None), camera.coverage)
            yield table.start, table.end, camera.camera, None, "unmatched", *figures


def _classes_in(figures_by_class: Iterable[Mapping[str, object]]) -> list[str]:
    """Return the classes that get columns: all that occur, or none if no vehicle has a class."""
    classes = {name for by_class in figures_by_class for name in by_class}
    return [] if classes == {UNKNOWN_CLASS} else sorted(classes)


def _count_columns(classes: Iterable[str]) -> list[str]:
    return [f"count_{name}" for name in classes]


def journey_rows(observations: Observations, numbers: Iterable[int]) -> Rows:
    """Yield a row for each report of those of the journeys that passed two cameras or more."""
    step_columns = ("step", "report", "camera", "time", "travel_time_s", "missed_cameras")
    yield "journey", *step_columns, "class", "is_partial"
    site = observations.site
    passes = observations.passes
    journeys = observations.journeys
    ids = passes.ids
    assert ids is not None, "these observations have no ids"
    missed_by_link = {link.key: " > ".join(bridged_cameras(site, link)) for link in site.links}

    def start_of(number: int) -> tuple[int, str]:
        return int(journeys.start_us[number]), ids[int(journeys.first_rows[number])]

    matched = (number for number in numbers if journeys.first_rows[number] != journeys.last_rows[number])
    for number in sorted(matched, key=start_of):
        rows = journeys.rows(number)
        times_us = passes.time_us[rows].tolist()
        cameras = [passes.cameras[code] for code in passes.camera_of(np.array(rows))]
        of_journey = (passes.class_names[journeys.classes[number]], bool(journeys.is_partial[number]))
        for step, row in enumerate(rows):
            travel_s = round((times_us[step] - times_us[step - 1]) / 1e6, 3) if step else None
            missed = missed_by_link.get((cameras[step - 1], cameras[step])) if step else None
            report = (ids[row], cameras[step], to_datetime(times_us[step]))
            yield ids[rows[0]], step + 1, *report, travel_s, missed, *of_journey
