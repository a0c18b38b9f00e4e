"""The correlation search for arrays of any origin, with the checks that the kernel leaves out."""

from typing import NamedTuple

import numpy as np

from resight.appearance.cascade import kernels
from resight.common.arrays import Integers
from resight.common.errors import InputError


class Match(NamedTuple):
    """The offset in a field at which a patch correlates best, and that correlation."""

    correlation: float
    top: int
    left: int


def best_match(field: Integers, patch: Integers) -> Match:
    """Return where a patch correlates best with a field (equation 1). A flat patch or window scores 0."""
    field = _checked_field("field", field)
    patch = _checked_field("patch", patch)
    if patch.shape[0] > field.shape[0] or patch.shape[1] > field.shape[1]:
        raise InputError(f"a field of shape {field.shape} leaves a patch of shape {patch.shape} no offsets")
    return Match._make(kernels.search(field, patch))


def _checked_field(name: str, values: Integers) -> Integers:
    """Return the values in the form that the kernel takes, or raise an error that calls them `name`."""
    if values.shape[2:] != (2,) or values.dtype.kind != "i":
        raise InputError(f"{name} must be integers of shape (h, w, 2), not {values.dtype} {values.shape}")
    pixel_count = values.size // 2
    if not 0 < pixel_count <= kernels.MAX_PIXELS:
        raise InputError(f"{name} must have 1 to {kernels.MAX_PIXELS} pixels, not {pixel_count}")
    if not kernels.within_limit(values):
        raise InputError(f"{name} must lie within +-{kernels.FIELD_LIMIT}")
    return np.ascontiguousarray(values, np.int16)
