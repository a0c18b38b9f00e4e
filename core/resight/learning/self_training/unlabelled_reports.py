"""Reports made ready to learn from: which repeat a picture, and which are held back."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from resight.appearance.cascade.camera_transfer import SOURCE_SIDE
from resight.common.arrays import Floats, Image
from resight.common.errors import InputError
from resight.common.reports import Report
from resight.imaging.crops import decode_crop

HELD_OUT_ONE_IN = 3
SAME_PICTURE = 0.95  # the correlation of two thumbnails' detail
THUMBNAIL_SIDE = 24


@dataclass(frozen=True, eq=False)
class UnlabelledReport:
    report: Report
    picture: int  # shared by reports that show the same picture, even if it was compressed again

    @property
    def time_s(self) -> float:
        return self.report.time_us / 1e6

    @property
    def held_out(self) -> bool:
        """It goes by the picture, so a copy is held back too, and so is the same report in a later lesson."""
        return self.picture % HELD_OUT_ONE_IN == 0

    def crop(self) -> Image:
        return decode_crop(self.report.crops[0])

    def small_crops(self) -> list[Image]:
        """Every view, no larger than training needs."""
        return [_shrunk(decode_crop(crop)) for crop in self.report.crops]


def read_unlabelled(reports: Sequence[Report]) -> dict[str, UnlabelledReport]:
    """One camera's reports by id, less those that are blank or cannot be read."""
    usable = [(report, detail) for report in reports if (detail := _detail(report)) is not None]
    if not usable:
        return {}
    details = np.array([detail for _, detail in usable])
    details -= details.mean(axis=0)  # what all of a camera's crops show, such as a black rim, is no likeness
    details /= np.linalg.norm(details, axis=1, keepdims=True) + 1e-6
    firsts = [int((details[: index + 1] @ own > SAME_PICTURE).argmax()) for index, own in enumerate(details)]
    return {
        report.id: UnlabelledReport(report, zlib.crc32(usable[first][0].crops[0]))
        for (report, _), first in zip(usable, firsts, strict=True)
    }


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
