"""What a link knows of its two cameras' pictures, which it learns from their crops alone."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Self

from pydantic import BaseModel, ConfigDict

from resight.appearance.bands.description import as_rows, describe
from resight.appearance.bands.statistics import BandStatistics
from resight.appearance.cascade.camera_transfer import CameraTransfer
from resight.appearance.cascade.correction import Correction
from resight.appearance.cascade.model import Model
from resight.common.arrays import Image
from resight.common.errors import InputError
from resight.imaging.crops import decode_crop
from resight.imaging.overlay import Overlay, find_overlay

PROFILE_CROPS = 64  # of a camera's newest, which its profile is measured on. More gain little.


class CameraProfile(BaseModel):
    """What is the same in all of a camera's crops, and what is usual in them."""

    model_config = ConfigDict(frozen=True)

    overlay: Overlay | None = None
    bands: BandStatistics | None = None

    @classmethod
    def of(cls, crops: Sequence[bytes], transfer: CameraTransfer | None, known: Self | None = None) -> Self:
        """Measure crops that are in time order. Whatever has not clearly changed is kept from `known`."""
        known = known or cls()
        readable = _decode_readable(crops)
        overlay = find_overlay([image for _, image in readable[-PROFILE_CROPS:]])
        if overlay and known.overlay and overlay.is_like(known.overlay):
            overlay = known.overlay
        correction = Correction(overlay, transfer)
        bands = BandStatistics.of(as_rows([describe(crop, correction) for crop, _ in readable]))
        if bands is None:
            return known
        if overlay == known.overlay and known.bands and known.bands.is_like(bands):
            return known
        return cls(overlay=overlay, bands=bands)


class Cameras(BaseModel):
    """The profiles of a link's two cameras. The later one's is of its crops after the model's transfer."""

    model_config = ConfigDict(frozen=True)

    earlier: CameraProfile = CameraProfile()
    later: CameraProfile = CameraProfile()

    def measured(self, earlier: Sequence[bytes], later: Sequence[bytes], model: Model) -> "Cameras":
        """Bring the profiles up to date with each camera's crops, which need not be of the same vehicles."""
        return Cameras(
            earlier=CameraProfile.of(earlier, None, self.earlier),
            later=CameraProfile.of(later, model.transfer, self.later),
        )

    def for_other_model(self) -> "Cameras":
        """What still holds under another camera transfer."""
        return Cameras(earlier=self.earlier, later=CameraProfile(overlay=self.later.overlay))

    @property
    def overlays(self) -> tuple[Overlay | None, Overlay | None]:
        return self.earlier.overlay, self.later.overlay


UNKNOWN_CAMERAS = Cameras()


def _decode_readable(crops: Sequence[bytes]) -> list[tuple[bytes, Image]]:
    """Each crop with its picture. A broken one is left out, or it would fail every check of its link."""
    readable = []
    for crop in crops:
        with suppress(InputError):
            readable.append((crop, decode_crop(crop)))
    return readable
