"""Records a simulated road as a site with video files, and tells which vehicle truly passed when."""

from dataclasses import dataclass
from datetime import datetime
from itertools import cycle, pairwise
from pathlib import Path

import numpy as np

from resight.common.progress import Progress, silent, with_progress
from resight.simulation.rendering import VIEWS, Renderer
from resight.simulation.site_tables import link_table
from resight.simulation.traffic import LONGEST_TRAVEL_S, SPEED_M_S, TRAVEL_RANGE_S, TrueCrossing, plan_traffic
from resight.video.frames import Frame
from resight.video.writing import write_mp4

FRAME_RATE = 12
TIME_TOLERANCE_S = 0.6  # between a report and the true crossing that it stands for

_CAMERA_TABLE = '[[cameras]]\nid = "{name}"\nsource = "{name}.mp4"\nstart = {start}\nline = {line}\n'


@dataclass(frozen=True)
class Road:
    """A recorded simulation: its site file, and the truth of who passed each camera."""

    site_file: Path
    start: datetime
    crossings: dict[str, list[TrueCrossing]]  # by camera, in their order along the road

    def identify(self, camera: str, time: datetime) -> TrueCrossing | None:
        """Return the vehicle that truly passed a camera at a time, if any did."""
        time_s = (time - self.start).total_seconds()
        for crossing in self.crossings[camera]:
            if abs(crossing.time_s - time_s) < TIME_TOLERANCE_S:
                return crossing
        return None

    @property
    def trips(self) -> int:
        """How many times a vehicle went from one camera to the next."""
        vehicles_at_cameras = [
            {crossing.number for crossing in crossings} for crossings in self.crossings.values()
        ]
        return sum(len(earlier & later) for earlier, later in pairwise(vehicles_at_cameras))


def record_road(
    folder: Path,
    start: datetime,
    *,
    duration_s: float,
    seed: int,
    cameras: int = 3,
    fleet_share: float = 0,
    progress: Progress = silent,
) -> Road:
    """Write a video for each camera, and a site file that links each to the next."""
    random = np.random.default_rng(seed)
    names = [f"cam{number}" for number in range(1, cameras + 1)]
    plan = plan_traffic(cameras, duration_s, random, fleet_share)
    crossings_by_camera = dict(zip(names, plan, strict=True))

    tables = []
    for name, view in zip(names, cycle(VIEWS)):
        renderer = Renderer(view, random)
        _record(folder / f"{name}.mp4", renderer, crossings_by_camera[name], duration_s, progress)
        tables.append(_CAMERA_TABLE.format(name=name, start=start.isoformat(), line=renderer.line))
    window_s = [min(TRAVEL_RANGE_S) / 2, LONGEST_TRAVEL_S]  # with room on both sides, as a user would give
    length_m = SPEED_M_S * sum(TRAVEL_RANGE_S) / 2
    for from_camera, to_camera in pairwise(names):
        tables.append(link_table(from_camera, to_camera, window_s, length_m))

    site_file = folder / "site.toml"
    site_file.write_text("\n".join(tables), encoding="utf-8")
    return Road(site_file, start, crossings_by_camera)


def _record(
    path: Path, renderer: Renderer, crossings: list[TrueCrossing], duration_s: float, progress: Progress
) -> None:
    frame_count = round(duration_s * FRAME_RATE)
    frames = (
        Frame(round(index * 1e6 / FRAME_RATE), renderer.frame(crossings, index / FRAME_RATE))
        for index in with_progress(range(frame_count), f"Simulating {path.stem}", progress)
    )
    write_mp4(path, frames, FRAME_RATE, preset="ultrafast")
