"""Vehicles that are known to have passed two cameras."""

import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from resight.common.arrays import Image
from resight.common.errors import InputError
from resight.datasets.manifest import Manifest, ManifestRow, read_manifest

MAX_CROPS = 3  # of one vehicle at one camera; a track's neighbouring frames add little


class LabelledVehicle(NamedTuple):
    """One vehicle's crops at the earlier and at the later camera."""

    earlier: Sequence[Image]
    later: Sequence[Image]
    vehicle_class: str = ""


def load_vehicles(path: Path, from_camera: str, to_camera: str) -> list[LabelledVehicle]:
    """Load the manifest's vehicles that both cameras saw, in the order of their names."""
    if from_camera.casefold() == to_camera.casefold():
        raise InputError(f"--from and --to both name {from_camera!r}, and two cameras are needed")
    manifest = read_manifest(path, labelled=True)
    earlier_rows, later_rows = map(_rows_by_vehicle, manifest.of_cameras(from_camera, to_camera))
    return [
        LabelledVehicle(
            earlier=_load_crops(manifest, earlier_rows[name]),
            later=_load_crops(manifest, later_rows[name]),
            vehicle_class=later_rows[name][0].vehicle_class,
        )
        for name in sorted(earlier_rows.keys() & later_rows.keys())
    ]


def _rows_by_vehicle(camera_rows: list[ManifestRow]) -> dict[str, list[ManifestRow]]:
    rows = defaultdict(list)
    for row in camera_rows:
        rows[row.vehicle].append(row)
    return rows


def _load_crops(manifest: Manifest, rows: list[ManifestRow]) -> list[Image]:
    """Load up to MAX_CROPS of the rows' images, evenly spaced."""
    step = math.ceil(len(rows) / MAX_CROPS)
    return [manifest.load(row) for row in rows[::step]]
