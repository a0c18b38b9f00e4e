"""Building a cascade from one crop (sections 3.3 and 5.3), and its stored form."""

from dataclasses import dataclass

import numpy as np

from resight.arrays import Floats, Integers
from resight.errors import InputError
from resight.identification import alignment, colour, gamma
from resight.identification.dependency import Order, order_patches
from resight.identification.encoding import Encoding
from resight.identification.hyper_features import monomials
from resight.identification.information import mutual_information
from resight.identification.model import DEPTH, PatchModel
from resight.identification.pyramid import BOXES, NO_WARP, SHAPES, cut_patch

FORMAT_VERSION = 1
_RECORD = np.dtype(
    [
        ("version", "u1"),
        ("boxes", "<i2", DEPTH),
        ("curves", "<f8", (DEPTH, 5)),
        ("middle", "i1", (alignment.LENGTH, alignment.LENGTH, 2)),
        ("layout", "<f4", colour.LAYOUT_SIZE),
        ("histogram", "<f4", colour.HISTOGRAM_SIZE),
        ("patches", "i1", (DEPTH, 2 * max(height * width for height, width in SHAPES))),
    ]
)


@dataclass(frozen=True, eq=False)
class Identifier:
    boxes: list[int]  # rows of BOXES, most informative first
    curves: Floats  # see gamma.ratio_curves
    middle: Integers
    layout: Floats
    histogram: Floats
    patches: list[Integers]

    def to_bytes(self) -> bytes:
        patches = np.zeros(_RECORD["patches"].shape, np.int8)
        for row, patch in zip(patches, self.patches, strict=True):
            row[: patch.size] = patch.ravel()
        values = (FORMAT_VERSION, self.boxes, self.curves, self.middle, self.layout, self.histogram, patches)
        return np.array(values, _RECORD).tobytes()

    @classmethod
    def from_bytes(cls, content: bytes) -> "Identifier":
        if len(content) != _RECORD.itemsize or content[0] != FORMAT_VERSION:
            raise InputError(f"not an identifier of format version {FORMAT_VERSION}")
        _, boxes, curves, middle, layout, histogram, rows = np.frombuffer(content, _RECORD)[0]
        patches = [
            row[: 2 * height * width].reshape(height, width, 2)
            for row, (height, width) in zip(rows.astype(np.int16), BOXES[boxes, 3:].tolist(), strict=True)
        ]
        return cls(
            boxes.tolist(), curves.copy(), middle.astype(np.int16), layout.copy(), histogram.copy(), patches
        )


def build_identifier(
    encoding: Encoding, model: PatchModel, order: Order = "conditional", depth: int = DEPTH
) -> Identifier:
    standardized = model.standardize(encoding.hyper_features)
    design = monomials(standardized, model.terms)
    same, different = gamma.predict(design, model.same), gamma.predict(design, model.different)
    boxes = order_patches(mutual_information(same, different), standardized, model.dependency, depth, order)
    return Identifier(
        boxes=boxes,
        curves=gamma.ratio_curves(same[boxes], different[boxes]),
        middle=encoding.middle,
        layout=colour.layout(encoding.thumbnail, NO_WARP),
        histogram=encoding.histogram,
        patches=[cut_patch(encoding.pyramid, BOXES[box]) for box in boxes],
    )
