"""What the crops of one camera have in common. Taking it away cancels the camera's cast and background."""

from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from resight.appearance.bands.description import BANDS, CHROMA, COLOUR
from resight.appearance.bands.histograms import IS_HUE_BIN, SIZE
from resight.common.arrays import Flags, Floats

MIN_CROPS = 8  # fewer say too little about a camera
AXES = 6  # the main ways in which a camera's vehicles differ. More gain nothing.

# Thresholds on the chroma of a description.
MONOCHROME_CROP = 0.01  # a crop below this has no colour
MONOCHROME_CAMERA = 0.014  # nor has a camera whose median is below this, as a tint or noise adds some
COLOURED_CROP = 0.04  # a crop above this is surely not infrared
NEWEST_CROPS = 16  # which decide whether a camera is monochrome now

# Two estimates differ if their means are this much further apart than chance would put them, in variance.
SIGNIFICANT_SHIFT = 3.0
SIGNIFICANT_CAST = 0.08  # or if their usual colours are this far apart

_STORED_TYPE = np.dtype("<f2")


class BandStatistics(BaseModel):
    """The mean of a camera's descriptions, and how they vary about it. It holds no pixels."""

    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64")

    crops: int  # how many it was measured on
    monochrome: bool
    cast: tuple[float, float]  # the median colour of its vehicles, which are taken to be grey on the whole
    hue_scatter: float  # the mean squared distance of the hue bins from their mean
    tone_scatter: float  # the same for the other bins
    vectors: bytes  # the mean, and then each axis scaled by its standard deviation

    @classmethod
    def of(cls, descriptions: Floats) -> Self | None:
        """Measure descriptions that are in time order. The result is None if they are too few."""
        if len(descriptions) < MIN_CROPS:
            return None
        monochrome = bool(np.median(descriptions[-NEWEST_CROPS:, CHROMA]) < MONOCHROME_CAMERA)
        usable = descriptions[is_typical(descriptions, monochrome)].astype(float)
        if len(usable) < MIN_CROPS:
            return None

        mean = usable[:, BANDS].mean(axis=0)
        centred = usable[:, BANDS] - mean
        variances = centred.var(axis=0)
        squared_lengths = (centred**2).sum(axis=1)
        directions = centred / np.sqrt(squared_lengths + 1e-9)[:, None]
        _, singular_values, axes = np.linalg.svd(directions, full_matrices=False)
        scaled_axes = axes[:AXES] * singular_values[:AXES, None] / np.sqrt(len(usable))
        return cls(
            crops=len(usable),
            monochrome=monochrome,
            cast=np.median(usable[:, COLOUR], axis=0).round(3).tolist(),
            hue_scatter=round(float(variances[IS_HUE_BIN].sum()), 3),
            tone_scatter=round(float(variances[~IS_HUE_BIN].sum()), 3),
            vectors=np.vstack([mean, scaled_axes]).astype(_STORED_TYPE).tobytes(),
        )

    @property
    def mean(self) -> Floats:
        return np.asarray(self._rows()[0])

    @property
    def axes(self) -> Floats:
        return self._rows()[1:]

    def scatter(self, with_hues: bool = True) -> float:
        return self.tone_scatter + self.hue_scatter if with_hues else self.tone_scatter

    def is_like(self, newer: "BandStatistics") -> bool:
        """Whether a newer estimate is neither better founded nor different beyond chance."""
        if newer.monochrome != self.monochrome or newer.crops >= 1.5 * self.crops:
            return False
        chance_shift = self.scatter() / self.crops + newer.scatter() / newer.crops
        shift = float(((newer.mean - self.mean) ** 2).sum())
        cast_change = float(np.linalg.norm(np.subtract(newer.cast, self.cast)))
        return shift <= SIGNIFICANT_SHIFT * chance_shift and cast_change <= SIGNIFICANT_CAST

    def _rows(self) -> Floats:
        return np.frombuffer(self.vectors, _STORED_TYPE).reshape(-1, SIZE).astype(float)


def is_typical(descriptions: Floats, monochrome: bool) -> Flags:
    """Whether each crop is of its camera's present kind, and not from across a switch to or from infrared."""
    chroma = descriptions[:, CHROMA]
    return chroma < COLOURED_CROP if monochrome else chroma >= MONOCHROME_CROP
