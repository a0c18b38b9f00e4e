"""Simulated crops and reports."""

import base64
from datetime import UTC, datetime, timedelta
from functools import cache

import cv2
import numpy as np

from resight.common.reports import Report
from resight.common.times import to_microseconds
from resight.imaging.crops import encode_crop
from resight.simulation.rendering import VIEWS, Renderer
from resight.simulation.vehicles import random_vehicle

START = datetime(2026, 1, 5, 8, tzinfo=UTC)
CAMERAS = ("north", "south")
TWO_CAMERAS = """
[[cameras]]
id = "north"

[[cameras]]
id = "south"

[[links]]
from = "north"
to = "south"
travel_time_s = [20, 80]
length_m = 600
"""


@cache
def _renderer(camera):
    return Renderer(VIEWS[CAMERAS.index(camera)], np.random.default_rng(0))


@cache
def crop(vehicle, camera):
    return _renderer(camera).crop(random_vehicle(np.random.default_rng(vehicle)))


def report(vehicle, camera, time_s, report_id=None):
    time_us = to_microseconds(START + timedelta(seconds=time_s))
    return Report(report_id or f"{camera}-{vehicle}", camera, time_us, (encode_crop(crop(vehicle, camera)),))


def submission(vehicle, camera, time_s, **changes):
    return {
        "id": f"{camera}-{vehicle}",
        "camera": camera,
        "time": (START + timedelta(seconds=time_s)).isoformat(),
        "image": base64.b64encode(encode_crop(crop(vehicle, camera))).decode(),
    } | changes


def traffic(vehicles):
    """One vehicle in six turns off, and one in six joins."""
    upstream = [report(n, "north", 4 * n) for n in range(vehicles) if n % 6 != 0]
    downstream = [report(n, "south", 4 * n + 35 + n % 7 * 3) for n in range(vehicles) if n % 6 != 3]
    return sorted(upstream + downstream, key=lambda report: report.time_us)


def write_manifest(folder, vehicles):
    """Write each vehicle's crop from both cameras, and the labelled manifest that lists them."""
    lines = ["image,camera,vehicle"]
    for vehicle in vehicles:
        for camera in CAMERAS:
            cv2.imwrite(str(folder / f"{vehicle}-{camera}.png"), crop(vehicle, camera))
            lines.append(f"{vehicle}-{camera}.png,{camera},{vehicle}")
    (folder / "list.csv").write_text("\n".join(lines))
    return folder / "list.csv"
