"""Everything that the cascade computes from one crop alone."""

from functools import cached_property

from resight.appearance.cascade import colour
from resight.appearance.cascade.alignment import CENTRE_PATCH_BOX, WarpStack, build_warp_stack
from resight.appearance.cascade.hyper_features import measure_boxes
from resight.appearance.cascade.kernels import sample_field
from resight.appearance.cascade.pyramid import NO_WARP, build_pyramid, cut_patch, square
from resight.common.arrays import Floats, Image, Integers


class Encoding:
    """A BGR crop in the form that the cascade works on: its grey pyramid and its colours.

    The parts that only building an identifier needs, or only matching, are made on first use.
    """

    def __init__(self, crop: Image) -> None:
        squared = square(crop)
        self.pyramid = build_pyramid(squared)
        self.thumbnail = colour.balanced_thumbnail(squared)
        self.histogram = colour.histogram(self.thumbnail)
        self._warp_stacks: dict[bytes, WarpStack] = {}

    @property
    def hyper_features(self) -> Floats:
        """A row of hyper-features for each of BOXES."""
        return measure_boxes(self.pyramid, self.fields, self.thumbnail)

    @cached_property
    def fields(self) -> tuple[Integers, ...]:
        """The gradient field of each whole level."""
        return tuple(sample_field(level, NO_WARP, 0, 0, *level.shape) for level in self.pyramid)

    @cached_property
    def centre_patch(self) -> Integers:
        """The patch by which later crops are aligned to this one."""
        return cut_patch(self.pyramid, CENTRE_PATCH_BOX)

    def warp_stack(self, distortion: Floats) -> WarpStack:
        """Return this crop, prepared for aligning earlier crops to it near a link's distortion."""
        key = distortion.tobytes()
        if key not in self._warp_stacks:
            self._warp_stacks[key] = build_warp_stack(self.pyramid, distortion)
        return self._warp_stacks[key]
