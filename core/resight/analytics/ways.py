"""Naming the ways that traffic goes past a camera, so that one carriageway has one direction.

On a diagonal road, the headings of one stream of traffic lie on both sides of the border between two
directions. The nearest direction to each heading would split that stream in two.
"""

from typing import get_args

import numpy as np

from resight.analytics.passes import Passes
from resight.common.arrays import Floats, Integers
from resight.common.directions import DirectionName, heading_of_step
from resight.site.camera import Camera, Line

DIRECTIONS: tuple[DirectionName, ...] = get_args(DirectionName)  # clockwise from up

# A road's tilt lies between this and 90 degrees less. A limit of 45 would leave an exact diagonal to chance.
MAX_TILT_DEG = 52


class Ways:
    """The directions of one camera's traffic: each way across its line, or else along its roads."""

    def __init__(self, camera: Camera, passes: Passes) -> None:
        self._passes = passes
        by_name_deg = {name: _heading_across(line) for name, line in camera.lines.items()}
        unnamed_deg = _heading_across(camera.line) if camera.line else np.nan
        self._across_by_label_deg = np.array(
            [by_name_deg.get(entry_line or "", unnamed_deg) for _, entry_line, _ in passes.labels], float
        )
        headings_deg = passes.heading_deg[passes.rows_by_camera[camera.id]].astype(float)
        self._tilt_deg = _tilt_deg(headings_deg[~np.isnan(headings_deg)])

    def count(self, rows: Integers) -> dict[DirectionName, int]:
        """Count the reports that went each way, of those that have a heading."""
        rows = rows[~np.isnan(self._passes.heading_deg[rows])]
        if not len(rows):
            return {}
        headings_deg = self._passes.heading_deg[rows].astype(float)
        across_deg = self._across_by_label_deg[self._passes.label[rows]]
        difference_deg = abs((headings_deg - across_deg + 180) % 360 - 180)  # NaN where there is no line
        ways_deg = np.where(difference_deg > 90, across_deg + 180, headings_deg - self._tilt_deg)
        ways_deg = np.where(difference_deg < 90, across_deg, ways_deg)
        counts = np.bincount(np.rint(ways_deg / 90).astype(int) % 4, minlength=4).tolist()
        return {direction: count for direction, count in zip(DIRECTIONS, counts, strict=True) if count}


def _heading_across(line: Line) -> float:
    """Return one of the two headings that cross a line at a right angle."""
    (start_x, start_y), (end_x, end_y) = line
    return heading_of_step(across=start_y - end_y, down=end_x - start_x)


def _tilt_deg(headings_deg: Floats) -> float:
    """Return how far clockwise the traffic's roads are turned from the picture's axes.

    Headings that differ by right angles coincide when they are multiplied by four, so one mean serves all.
    """
    mean_deg = np.angle(np.exp(4j * np.radians(headings_deg)).sum(), deg=True) / 4
    return float(MAX_TILT_DEG - (MAX_TILT_DEG - mean_deg) % 90)
