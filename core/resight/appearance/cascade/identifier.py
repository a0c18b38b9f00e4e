"""Building a cascade from one crop (sections 3.3 and 5.3), and its stored form."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from resight.appearance.cascade import alignment, colour, gamma
from resight.appearance.cascade.compiling import compiled
from resight.appearance.cascade.dependency import Order, order_patches
from resight.appearance.cascade.encoding import Encoding
from resight.appearance.cascade.hyper_features import monomials
from resight.appearance.cascade.information import information_of_logs
from resight.appearance.cascade.model import DEPTH, PatchModel
from resight.appearance.cascade.pyramid import BOXES, NO_WARP, SHAPES
from resight.common.arrays import Floats, Integers
from resight.common.errors import InputError

FORMAT_VERSION = 1
_PATCH_BYTES = 2 * max(height * width for height, width in SHAPES)

Records = NDArray[np.void]


@cache
def _record(depth: int) -> np.dtype[Any]:
    return np.dtype(
        [
            ("version", "u1"),
            ("boxes", "<i2", (depth,)),
            ("curves", "<f8", (depth, 5)),
            ("centre_patch", "i1", (alignment.LENGTH, alignment.LENGTH, 2)),
            ("layout", "<f4", colour.LAYOUT_SIZE),
            ("histogram", "<f4", colour.HISTOGRAM_SIZE),
            ("patches", "i1", (depth, _PATCH_BYTES)),
        ]
    )


@dataclass(frozen=True, eq=False)
class Identifier:
    """It is kept in its stored form, which matching reads as it is."""

    content: bytes
    depth: int = DEPTH

    def to_bytes(self) -> bytes:
        return self.content

    @classmethod
    def from_bytes(cls, content: bytes) -> "Identifier":
        if len(content) != _record(DEPTH).itemsize or content[0] != FORMAT_VERSION:
            raise InputError(f"not an identifier of format version {FORMAT_VERSION}")
        return cls(content)

    @cached_property
    def boxes(self) -> list[int]:
        """Rows of BOXES, most informative first."""
        return list(self._part("boxes").tolist())

    @cached_property
    def curves(self) -> Floats:
        """See gamma.ratio_curves."""
        return self._part("curves").copy()

    @cached_property
    def centre_patch(self) -> Integers:
        return self._part("centre_patch").astype(np.int16)

    @cached_property
    def layout(self) -> Floats:
        return self._part("layout").copy()

    @cached_property
    def histogram(self) -> Floats:
        return self._part("histogram").copy()

    @cached_property
    def patches(self) -> list[Integers]:
        rows, shapes = self._part("patches").astype(np.int16), BOXES[self.boxes, 3:].tolist()
        return [
            row[: 2 * height * width].reshape(height, width, 2)
            for row, (height, width) in zip(rows, shapes, strict=True)
        ]

    def _part(self, name: str) -> NDArray[Any]:
        return np.asarray(as_records([self])[name][0])


def as_records(identifiers: Sequence[Identifier]) -> Records:
    """One or more identifiers of one depth, side by side."""
    return np.frombuffer(b"".join([one.content for one in identifiers]), _record(identifiers[0].depth))


def build_identifier(
    encoding: Encoding, model: PatchModel, order: Order = "conditional", depth: int = DEPTH
) -> Identifier:
    standardized = model.standardize(encoding.hyper_features)
    design = monomials(standardized, model.terms)
    same, different = gamma.predict_logs(design, model.same), gamma.predict_logs(design, model.different)
    information = information_of_logs(same, different)
    boxes = np.array(order_patches(information, standardized, model.dependency, depth, order), np.intp)
    patches = _pack_patches(encoding.fields, BOXES[boxes])
    curves = gamma.ratio_curves(np.exp(same.T[boxes]), np.exp(different.T[boxes]))
    layout = colour.layout(encoding.thumbnail, NO_WARP)
    values = FORMAT_VERSION, boxes, curves, encoding.centre_patch, layout, encoding.histogram, patches
    return Identifier(np.array(values, _record(depth)).tobytes(), depth)


@compiled
def _pack_patches(fields: tuple[Integers, ...], boxes: Integers) -> Integers:
    rows = np.zeros((len(boxes), _PATCH_BYTES), np.int8)
    for index in range(len(boxes)):
        field, at = fields[boxes[index, 0]], 0
        for y in range(boxes[index, 1], boxes[index, 1] + boxes[index, 3]):
            for x in range(boxes[index, 2], boxes[index, 2] + boxes[index, 4]):
                rows[index, at], rows[index, at + 1] = field[y, x, 0], field[y, x, 1]
                at += 2
    return rows
