"""Reports made ready to learn from: which repeat a picture, and which are held back."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from resight.arrays import Floats, Image
from resight.crops import decode_crop
from resight.errors import InputError
from resight.identification.camera_change import SOURCE_SIDE
from resight.reports import Report

HELD_BACK_ONE_IN = 3
SAME_PICTURE = 0.95  # the correlation of two thumbnails' detail
THUMBNAIL_SIDE = 24


@dataclass(frozen=True, eq=False)
class Sighting:
    report: Report
    picture: int  # shared by reports that show the same picture, even if it was compressed again

    @property
    def time_s(self) -> float:
        return self.report.time_us / 1e6

    @property
    def held_back(self) -> bool:
        """It goes by the picture, so a copy is held back too, and so is the same report in a later lesson."""
        return self.picture % HELD_BACK_ONE_IN == 0

    def crop(self) -> Image:
        return decode_crop(self.report.crops[0])

    def small_crops(self) -> list[Image]:
        """Every view, no larger than training needs."""
        return [_shrunk(decode_crop(crop)) for crop in self.report.crops]


def read_sightings(reports: Sequence[Report]) -> dict[str, Sighting]:
    """One camera's reports by id, less those that are blank or cannot be read."""
    sightings: dict[str, Sighting] = {}
    details, pictures = np.empty((len(reports), THUMBNAIL_SIDE**2), np.float32), list[int]()
    for report in reports:
        if (detail := _detail(report)) is None:
            continue
        copies = np.flatnonzero(details[: len(pictures)] @ detail > SAME_PICTURE)
        if not len(copies):
            details[len(pictures)] = detail
            pictures.append(zlib.crc32(report.crops[0]))
        sightings[report.id] = Sighting(report, pictures[copies[0] if len(copies) else -1])
    return sightings


def _detail(report: Report) -> Floats | None:
    try:
        crops = [decode_crop(crop) for crop in report.crops]
    except InputError:
        return None
    if not crops:
        return None
    grey = cv2.cvtColor(crops[0], cv2.COLOR_BGR2GRAY).astype(np.float32)
    thumbnail = cv2.resize(grey, (THUMBNAIL_SIDE, THUMBNAIL_SIDE), interpolation=cv2.INTER_AREA)
    detail = np.asarray(cv2.Laplacian(thumbnail, cv2.CV_32F), np.float32).ravel()
    return detail / np.linalg.norm(detail) if detail.std() > 0.5 else None


def _shrunk(crop: Image) -> Image:
    scale = SOURCE_SIDE / min(crop.shape[:2])
    return cv2.resize(crop, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA) if scale < 1 else crop
