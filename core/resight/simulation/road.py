"""Recording a simulated road as a site with video files, and checking reports against its truth."""

from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from pathlib import Path

import numpy as np

from resight.common.progress import Progress, counted, silent
from resight.simulation.rendering import VIEWS, Renderer
from resight.simulation.traffic import LONGEST_TRAVEL_S, SPEED_M_S, TRAVEL_S, TrueCrossing, plan_traffic
from resight.video.frames import Frame
from resight.video.writing import write_mp4

FRAME_RATE = 12
TIME_TOLERANCE_S = 0.6

_CAMERA = '[[cameras]]\nid = "{name}"\nsource = "{name}.mp4"\nstart = {start}\nline = {line}\n'
_LINK = '[[links]]\nfrom = "{}"\nto = "{}"\ntravel_time_s = {}\nlength_m = {}\n'


@dataclass(frozen=True)
class Road:
    site_file: Path
    start: datetime
    sightings: dict[str, list[TrueCrossing]]  # by camera, along the road

    def identify(self, camera: str, time: datetime) -> TrueCrossing | None:
        """The vehicle that truly passed a camera at a time."""
        time_s = (time - self.start).total_seconds()
        return next(
            (seen for seen in self.sightings[camera] if abs(seen.time_s - time_s) < TIME_TOLERANCE_S), None
        )

    @property
    def trips(self) -> int:
        """How many times a vehicle went from one camera to the next."""
        numbers = ({seen.number for seen in sightings} for sightings in self.sightings.values())
        return sum(len(earlier & later) for earlier, later in pairwise(numbers))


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
    sightings, tables = (
        dict(zip(names, plan_traffic(cameras, duration_s, random, fleet_share), strict=True)),
        [],
    )
    for index, name in enumerate(names):
        renderer = Renderer(VIEWS[index % len(VIEWS)], random)
        _record(folder / f"{name}.mp4", renderer, sightings[name], duration_s, progress)
        tables.append(_CAMERA.format(name=name, start=start.isoformat(), line=renderer.line))
    window_s, length_m = [TRAVEL_S[0] / 2, LONGEST_TRAVEL_S], SPEED_M_S * sum(TRAVEL_S) / 2
    tables += [_LINK.format(*ends, window_s, length_m) for ends in pairwise(names)]
    (folder / "site.toml").write_text("\n".join(tables), encoding="utf-8")
    return Road(folder / "site.toml", start, sightings)


def _record(
    path: Path, renderer: Renderer, sightings: list[TrueCrossing], duration_s: float, progress: Progress
) -> None:
    numbers = counted(range(round(duration_s * FRAME_RATE)), f"Simulating {path.stem}", progress)
    frames = (Frame(round(n * 1e6 / FRAME_RATE), renderer.frame(sightings, n / FRAME_RATE)) for n in numbers)
    write_mp4(path, frames, FRAME_RATE, "ultrafast")
