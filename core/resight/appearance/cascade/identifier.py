"""Builds an identifier from one crop (sections 3.3 and 5.3), and defines its stored form."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from resight.appearance.cascade import colour, gamma
from resight.appearance.cascade.alignment import CENTRE_PATCH_SIDE
from resight.appearance.cascade.compiling import compiled
from resight.appearance.cascade.dependency import Order, order_patches
from resight.appearance.cascade.encoding import Encoding
from resight.appearance.cascade.information import patch_information
from resight.appearance.cascade.model import DEPTH, PatchModel
from resight.appearance.cascade.monomials import design_matrix
from resight.appearance.cascade.pyramid import BOXES, NO_WARP, PATCH_SHAPES
from resight.common.arrays import Integers
from resight.common.errors import InputError

FORMAT_VERSION = 1
_PATCH_BYTES = 2 * max(height * width for height, width in PATCH_SHAPES)

Records = NDArray[np.void]  # identifiers as a structured array of `_record_type`


@cache
def _record_type(depth: int) -> np.dtype[Any]:
    """Return the stored layout of an identifier of `depth` patches."""
    return np.dtype(
        [
            ("version", "u1"),
            ("boxes", "<i2", (depth,)),  # rows of BOXES, most informative first
            ("curves", "<f8", (depth, gamma.CURVE_COLUMNS)),  # see gamma.ratio_curves
            ("centre_patch", "i1", (CENTRE_PATCH_SIDE, CENTRE_PATCH_SIDE, 2)),
            ("layout", "<f4", colour.LAYOUT_SIZE),
            ("histogram", "<f4", colour.HISTOGRAM_SIZE),
            ("patches", "i1", (depth, _PATCH_BYTES)),  # each box's field, flattened
        ]
    )


@dataclass(frozen=True, eq=False)
class Identifier:
    """The cascade that recognizes one crop's vehicle: its most informative patches, and its colours.

    It is kept in its stored form, which matching reads through `as_records`.
    """

    content: bytes
    depth: int = DEPTH  # the number of patches

    def to_bytes(self) -> bytes:
        return self.content

    @classmethod
    def from_bytes(cls, content: bytes) -> "Identifier":
        if len(content) != _record_type(DEPTH).itemsize or content[0] != FORMAT_VERSION:
            raise InputError(f"not an identifier of format version {FORMAT_VERSION}")
        return cls(content)


def as_records(identifiers: Sequence[Identifier]) -> Records:
    """Return one or more identifiers of the same depth as a structured array."""
    content = b"".join([identifier.content for identifier in identifiers])
    return np.frombuffer(content, _record_type(identifiers[0].depth))


def build_identifier(
    encoding: Encoding, model: PatchModel, order: Order = "conditional", depth: int = DEPTH
) -> Identifier:
    """Predict how informative each box of a crop is, and keep the best `depth` of them as patches."""
    standardized = model.standardize(encoding.hyper_features)
    design = design_matrix(standardized, model.terms)
    log_same = gamma.predict_logs(design, model.same)
    log_different = gamma.predict_logs(design, model.different)
    information = patch_information(log_same, log_different)
    boxes = np.array(order_patches(information, standardized, model.dependency, depth, order), np.intp)

    record = np.empty((), _record_type(depth))
    record["version"] = FORMAT_VERSION
    record["boxes"] = boxes
    record["curves"] = gamma.ratio_curves(np.exp(log_same.T[boxes]), np.exp(log_different.T[boxes]))
    record["centre_patch"] = encoding.centre_patch
    record["layout"] = colour.layout(encoding.thumbnail, NO_WARP)
    record["histogram"] = encoding.histogram
    record["patches"] = _pack_patches(encoding.fields, BOXES[boxes])
    return Identifier(record.tobytes(), depth)


@compiled
def _pack_patches(fields: tuple[Integers, ...], boxes: Integers) -> Integers:
    """Cut each box from its level's field, and flatten it to a row of bytes."""
    patches = np.zeros((len(boxes), _PATCH_BYTES), np.int8)
    for index in range(len(boxes)):
        field = fields[boxes[index, 0]]
        top = boxes[index, 1]
        left = boxes[index, 2]
        height = boxes[index, 3]
        width = boxes[index, 4]
        position = 0
        for y in range(top, top + height):
            for x in range(left, left + width):
                patches[index, position] = field[y, x, 0]
                patches[index, position + 1] = field[y, x, 1]
                position += 2
    return patches
