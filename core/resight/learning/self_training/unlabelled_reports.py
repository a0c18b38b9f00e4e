"""Preparing reports for self-training: which are usable, which repeat a picture, and which are held out."""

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
from resight.imaging.overlay import Overlay

HELD_OUT_ONE_IN = 3
THUMBNAIL_SIDE = 24
SAME_PICTURE_CORRELATION = 0.95  # two crops are one picture if their fingerprints correlate above this
BLANK_DEVIATION = 0.5  # a thumbnail is blank if the standard deviation of its Laplacian is at most this


@dataclass(frozen=True, eq=False)
class UnlabelledReport:
    """A usable report, with an id for the picture that it shows."""

    report: Report
    picture: int  # shared by reports that show the same picture, even if it was compressed again
    overlay: Overlay | None = None  # its camera's, which the scorer removes, so training must too

    @property
    def time_s(self) -> float:
        return self.report.time_us / 1e6

    @property
    def held_out(self) -> bool:
        """Whether the report, if it is the first camera's, is kept out of training to validate on.

        The picture decides, so a copy of it is held out too, and so is the same report in a later attempt.
        """
        return self.picture % HELD_OUT_ONE_IN == 0

    def crop(self) -> Image:
        """Decode the best view."""
        return self._decode(self.report.crops[0])

    def small_crops(self) -> list[Image]:
        """Decode every view, and shrink it to the size that training needs."""
        return [_shrunk(self._decode(crop)) for crop in self.report.crops]

    def _decode(self, crop: bytes) -> Image:
        image = decode_crop(crop)
        return self.overlay.remove(image) if self.overlay else image


def read_unlabelled(reports: Sequence[Report]) -> dict[str, UnlabelledReport]:
    """Return one camera's reports by id, less those that are blank or cannot be read."""
    usable = []
    rows = []
    for report in reports:
        fingerprint = _fingerprint(report)
        if fingerprint is not None:
            usable.append(report)
            rows.append(fingerprint)
    if not usable:
        return {}

    # What all of a camera's crops show, such as a black rim, is no sign that two are the same picture.
    fingerprints = np.array(rows)
    fingerprints -= fingerprints.mean(axis=0)
    fingerprints /= np.linalg.norm(fingerprints, axis=1, keepdims=True) + 1e-6

    # A picture's id is the checksum of the first crop that shows it.
    unlabelled = {}
    for index, report in enumerate(usable):
        correlations = fingerprints[: index + 1] @ fingerprints[index]
        first_copy = usable[int((correlations > SAME_PICTURE_CORRELATION).argmax())]
        unlabelled[report.id] = UnlabelledReport(report, picture=zlib.crc32(first_copy.crops[0]))
    return unlabelled


def _fingerprint(report: Report) -> Floats | None:
    """Return the edges of the best view's thumbnail as a unit vector, or None if the report is unusable."""
    try:
        crops = [decode_crop(crop) for crop in report.crops]
    except InputError:
        return None
    if not crops:
        return None
    grey = cv2.cvtColor(crops[0], cv2.COLOR_BGR2GRAY).astype(np.float32)
    thumbnail = cv2.resize(grey, (THUMBNAIL_SIDE, THUMBNAIL_SIDE), interpolation=cv2.INTER_AREA)
    edges = np.asarray(cv2.Laplacian(thumbnail, cv2.CV_32F), np.float32).ravel()
    return edges / np.linalg.norm(edges) if edges.std() > BLANK_DEVIATION else None


def _shrunk(crop: Image) -> Image:
    scale = SOURCE_SIDE / min(crop.shape[:2])
    if scale >= 1:
        return crop
    return cv2.resize(crop, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
