"""Geometry of boxes. A box is an array of its left, top, right and bottom.

The functions for one box work on plain numbers, which is several times as fast as NumPy for so few.
"""

import numpy as np

from resight.common.arrays import Floats


def centre(box: Floats) -> Floats:
    left, top, right, bottom = box.tolist()
    return np.array([(left + right) / 2, (top + bottom) / 2])


def size(box: Floats) -> Floats:
    return box[2:] - box[:2]


def area(box: Floats) -> float:
    left, top, right, bottom = box.tolist()
    return float((right - left) * (bottom - top))


def around(point: Floats, box_size: Floats) -> Floats:
    """Return the box of a given width and height that is centred on a point."""
    x, y = point.tolist()
    width, height = box_size.tolist()
    return np.array([x - width / 2, y - height / 2, x + width / 2, y + height / 2])


def moved(box: Floats, shift: Floats, zoom: float) -> Floats:
    """Return a box that is shifted, and scaled about its centre."""
    left, top, right, bottom = box.tolist()
    x, y = shift.tolist()
    wider = (zoom - 1) * (right - left) / 2
    taller = (zoom - 1) * (bottom - top) / 2
    return np.array([left + x - wider, top + y - taller, right + x + wider, bottom + y + taller])


def shared_area(first: Floats, second: Floats) -> float:
    left, top, right, bottom = first.tolist()
    other_left, other_top, other_right, other_bottom = second.tolist()
    width = min(right, other_right) - max(left, other_left)
    height = min(bottom, other_bottom) - max(top, other_top)
    return float(max(width, 0) * max(height, 0))


def shared_areas(row_boxes: Floats, column_boxes: Floats) -> Floats:
    """Return a matrix of the area that each of `row_boxes` shares with each of `column_boxes`."""
    rows = row_boxes.reshape(-1, 1, 4)
    columns = column_boxes.reshape(1, -1, 4)
    top_lefts = np.maximum(rows[..., :2], columns[..., :2])
    bottom_rights = np.minimum(rows[..., 2:], columns[..., 2:])
    return np.asarray((bottom_rights - top_lefts).clip(0).prod(axis=2))
