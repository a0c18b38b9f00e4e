"""Everything that is computed from one crop alone."""

from functools import cached_property

from resight.appearance.cascade import alignment, colour, hyper_features
from resight.appearance.cascade.kernels import sample_field
from resight.appearance.cascade.pyramid import NO_WARP, build_pyramid, cut_patch, square
from resight.common.arrays import Floats, Image, Integers


class Encoding:
    """A BGR crop, encoded. Parts that only a builder or only a matcher needs are made on first use."""

    def __init__(self, crop: Image) -> None:
        squared = square(crop)
        self.pyramid = build_pyramid(squared)
        self.thumbnail = colour.balance(squared)
        self.histogram = colour.histogram(self.thumbnail)
        self._views: dict[bytes, alignment.WarpStack] = {}

    @property
    def hyper_features(self) -> Floats:
        return hyper_features.describe(self.pyramid, self.fields, self.thumbnail)

    @cached_property
    def fields(self) -> tuple[Integers, ...]:
        """Of each whole level."""
        return tuple(sample_field(level, NO_WARP, 0, 0, *level.shape) for level in self.pyramid)

    @cached_property
    def centre_patch(self) -> Integers:
        return cut_patch(self.pyramid, alignment.CENTRE_PATCH)

    def views(self, distortion: Floats) -> alignment.WarpStack:
        if (key := distortion.tobytes()) not in self._views:
            self._views[key] = alignment.build_warp_stack(self.pyramid, distortion)
        return self._views[key]
