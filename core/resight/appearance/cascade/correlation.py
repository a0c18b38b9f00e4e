"""The correlation search for arrays of any origin, with the checks that the kernel leaves out."""

from typing import NamedTuple

import numpy as np

from resight.appearance.cascade import kernels
from resight.common.arrays import Integers
from resight.common.errors import InputError


class Match(NamedTuple):
    correlation: float
    top: int
    left: int


def best_match(field: Integers, patch: Integers) -> Match:
    """Where a patch correlates best with a field (equation 1). A flat patch or window scores 0."""
    field, patch = _checked("field", field), _checked("patch", patch)
    if len(patch) > len(field) or patch.shape[1] > field.shape[1]:
        raise InputError(f"a field of shape {field.shape} leaves a patch of shape {patch.shape} no offsets")
    return Match._make(kernels.search(field, patch))


def _checked(name: str, values: Integers) -> Integers:
    if values.shape[2:] != (2,) or values.dtype.kind != "i":
        raise InputError(f"{name} must be integers of shape (h, w, 2), not {values.dtype} {values.shape}")
    if not 0 < values.size // 2 <= kernels.MAX_PIXELS:
        raise InputError(f"{name} must have 1 to {kernels.MAX_PIXELS} pixels, not {values.size // 2}")
    if not kernels.within_limit(values):
        raise InputError(f"{name} must lie within +-{kernels.FIELD_LIMIT}")
    return np.ascontiguousarray(values, np.int16)
