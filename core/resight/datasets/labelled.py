"""Vehicles that are known to have passed two cameras."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from resight.common.arrays import Image
from resight.common.errors import InputError
from resight.datasets.manifest import Manifest, Row, read_manifest

MAX_CROPS = 3  # of one vehicle at one camera; a track's neighbouring frames add little


class LabelledVehicle(NamedTuple):
    earlier: Sequence[Image]
    later: Sequence[Image]
    vehicle_class: str = ""


def load_vehicles(path: Path, from_camera: str, to_camera: str) -> list[LabelledVehicle]:
    """The vehicles of a manifest that both cameras saw."""
    if from_camera.casefold() == to_camera.casefold():
        raise InputError(f"--from and --to both name {from_camera!r}, and two cameras are needed")
    manifest = read_manifest(path, labelled=True)
    earlier, later = _by_vehicle(manifest, from_camera), _by_vehicle(manifest, to_camera)
    return [
        LabelledVehicle(
            _load(manifest, earlier[name]), _load(manifest, later[name]), later[name][0].vehicle_class
        )
        for name in sorted(earlier.keys() & later.keys())
    ]


def _by_vehicle(manifest: Manifest, camera: str) -> dict[str, list[Row]]:
    rows = defaultdict(list)
    for row in manifest.seen_by(camera):
        rows[row.vehicle].append(row)
    return rows


def _load(manifest: Manifest, rows: list[Row]) -> list[Image]:
    return [manifest.load(row) for row in rows[:: -(-len(rows) // MAX_CROPS)]]
