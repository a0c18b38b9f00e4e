"""What the band and colour cues know of one crop, in the form in which it is stored."""

import hashlib
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from resight.appearance.bands.histograms import SIZE, band_histograms, body_colour, unexplained_chroma
from resight.appearance.cascade.correction import Correction, encoding_of
from resight.appearance.cascade.encoding import Encoding
from resight.common.arrays import Floats
from resight.common.reports import Report

WHITENING_PATH = Path(__file__).with_name("whitening.npy")

# A description is one row of numbers.
BANDS = slice(0, SIZE)  # the whitened histograms
COLOUR = slice(SIZE, SIZE + 2)  # the body's red-green and blue-yellow
CHROMA = SIZE + 2  # how much colour the picture has at all
LENGTH = SIZE + 3
_STORED_TYPE = np.dtype("<f4")

KEPT_DESCRIPTIONS = 128  # with their crops; a link that has measured its cameras compares its reports again
_THUMBNAIL_LEVEL = 2  # of the pyramid


@cache
def whitening() -> Floats:
    """The matrix that plays down whatever changes between two pictures of one vehicle.

    It never mixes hue with the other bins, so the hues can be left out afterwards.
    """
    return np.asarray(np.load(WHITENING_PATH), np.float32)


@cache
def whitening_id() -> str:
    return hashlib.sha256(whitening().tobytes()).hexdigest()[:8]


def histograms_of(encoding: Encoding) -> Floats:
    return band_histograms(encoding.thumbnail, encoding.pyramid[_THUMBNAIL_LEVEL])


@lru_cache(KEPT_DESCRIPTIONS)
def describe(crop: bytes, correction: Correction) -> bytes:
    return description_of(encoding_of(crop, correction))


def description_of(encoding: Encoding) -> bytes:
    description = np.empty(LENGTH, _STORED_TYPE)
    description[BANDS] = whitening() @ histograms_of(encoding)
    description[COLOUR] = body_colour(encoding.thumbnail)
    description[CHROMA] = unexplained_chroma(encoding.thumbnail)
    return description.tobytes()


class Describer:
    """Builds the descriptions that the band and colour cues share, as one kind of template."""

    def __init__(self, earlier: Correction, later: Correction) -> None:
        self.id = f"bands-{whitening_id()}{earlier.suffix}"
        self._earlier_correction = earlier
        self._later_correction = later

    def templates(self, report: Report) -> list[bytes]:
        return [describe(crop, self._earlier_correction) for crop in report.crops]

    def of_later(self, report: Report) -> bytes:
        return mean_of_views([describe(crop, self._later_correction) for crop in report.crops])


def as_rows(descriptions: Sequence[bytes]) -> Floats:
    return np.frombuffer(b"".join(descriptions), _STORED_TYPE).reshape(-1, LENGTH)


def mean_of_views(views: Sequence[bytes]) -> bytes:
    """One description for a report. The mean of its views has less noise than any of them."""
    if len(views) == 1:
        return views[0]
    return bytes(as_rows(views).mean(axis=0, dtype=_STORED_TYPE).tobytes())
