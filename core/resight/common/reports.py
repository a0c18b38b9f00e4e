"""One vehicle passing one camera."""

from dataclasses import dataclass

MAX_VIEWS = 3


@dataclass(frozen=True)
class Report:
    id: str
    camera: str
    time_us: int
    crops: tuple[bytes, ...]  # a JPEG of each view, the best first
    centre: tuple[float, float] | None = None  # in the camera's pixels, at that time
    vehicle_class: str | None = None
    heading_deg: float | None = None
    track: int | None = None  # its number in the camera's tracks, which count from each start of detection
