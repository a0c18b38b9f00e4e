"""One vehicle passing one camera."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Report:
    id: str
    camera: str
    time_us: int
    crop: bytes  # JPEG
    centre: tuple[float, float] | None = None  # in the camera's pixels, at that time
    vehicle_class: str | None = None
