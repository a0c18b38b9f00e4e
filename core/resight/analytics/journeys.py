"""Chaining matched reports into journeys."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from resight.analytics.classes import majority_classes
from resight.analytics.passes import NOT_LOADED, UNMATCHED, Passes
from resight.common.arrays import Flags, Integers

AT_ONCE = 20_000  # journeys; this bounds the memory for following them

CameraPath = tuple[str, ...]  # the cameras of a journey or a piece of one, in order


class Journeys:
    """The journeys in a table of passes, numbered in order of their start. An unmatched report is one too.

    A *partial* journey began with a report that is not in the table. It goes by the first that it still has.
    """

    def __init__(self, passes: Passes) -> None:
        self._passes = passes
        self._later = np.full(len(passes), UNMATCHED, np.int32)
        for rows in passes.rows_by_camera.values():
            matched = rows.start + np.flatnonzero(passes.earlier[rows] >= 0)
            self._later[passes.earlier[matched]] = matched

        # These arrays have an entry for each journey.
        firsts = np.flatnonzero(passes.earlier < 0).astype(np.int32)
        self.first_rows: Integers = firsts[np.argsort(passes.time_us[firsts], kind="stable")]
        self.start_us: Integers = passes.time_us[self.first_rows]
        self.is_partial: Flags = passes.earlier[self.first_rows] == NOT_LOADED
        self.last_rows: Integers = np.empty_like(self.first_rows)
        self.classes: Integers = np.empty_like(self.first_rows)
        for chunk in self._chunks():
            steps = list(self._follow(chunk))
            for numbers, step_rows in steps:
                self.last_rows[chunk][numbers] = step_rows
            step_classes = [(numbers, passes.class_of(step_rows)) for numbers, step_rows in steps]
            self.classes[chunk] = majority_classes(
                chunk.stop - chunk.start, step_classes, passes.unknown_class
            )

    def rows(self, journey: int) -> list[int]:
        """Return the rows of one journey's reports, in time order."""
        rows = [int(self.first_rows[journey])]
        while (later := int(self._later[rows[-1]])) >= 0:
            rows.append(later)
        return rows

    @cached_property
    def journey_by_row(self) -> Integers:
        journeys = np.zeros(len(self._passes), np.int32)
        for chunk in self._chunks():
            for numbers, rows in self._follow(chunk):
                journeys[rows] = chunk.start + numbers
        return journeys

    def count_paths(self, journeys: Integers) -> Counter[CameraPath]:
        """Count some journeys by their cameras. The paths are in order of their first journey."""
        _, firsts, counts = np.unique(self._path_codes[journeys], return_index=True, return_counts=True)
        cameras = self._passes.cameras
        paths = Counter[CameraPath]()
        for index in np.argsort(firsts):
            codes = self._passes.camera_of(np.array(self.rows(journeys[firsts[index]])))
            paths[tuple(cameras[code] for code in codes.tolist())] = int(counts[index])
        return paths

    @cached_property
    def _path_codes(self) -> Integers:
        """A number for each journey, which those with the same cameras share."""
        camera_count = len(self._passes.cameras)
        codes = np.zeros(len(self.first_rows), np.int64)
        codes_by_step: dict[int, int] = {}  # a step is a path's code together with the next camera
        for chunk in self._chunks():
            for numbers, rows in self._follow(chunk):
                steps = codes[chunk][numbers] * camera_count + self._passes.camera_of(rows)
                distinct, which = np.unique(steps, return_inverse=True)
                longer = [
                    codes_by_step.setdefault(step, len(codes_by_step) + 1) for step in distinct.tolist()
                ]
                codes[chunk][numbers] = np.array(longer)[which]
        return codes

    def _chunks(self) -> list[slice]:
        count = len(self.first_rows)
        return [slice(start, min(count, start + AT_ONCE)) for start in range(0, count, AT_ONCE)]

    def _follow(self, chunk: slice) -> Iterator[tuple[Integers, Integers]]:
        """For each step, yield the journeys that get so far, by their place in the chunk, and their rows."""
        rows = self.first_rows[chunk]
        numbers = np.arange(len(rows))
        while len(rows):
            yield numbers, rows
            later = self._later[rows]
            numbers = numbers[later >= 0]
            rows = later[later >= 0]
