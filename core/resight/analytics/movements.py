"""Counting turning movements: the vehicles at one camera, by the first and last line that they crossed."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel, Field

from resight.analytics.classes import UNKNOWN_CLASS
from resight.analytics.coverage import CameraCoverage
from resight.analytics.observations import Observations
from resight.analytics.passes import Passes
from resight.analytics.volumes import IntervalCount, interval_count
from resight.common.arrays import Integers
from resight.common.spans import Span


class Movement(BaseModel):
    """The vehicles that entered by one line and left by another."""

    entry_line: str | None = Field(description="Null for reports that name no line", examples=["west"])
    exit_line: str | None = Field(
        description="Null for vehicles that crossed one line only", examples=["east"]
    )
    u_turn: bool = Field(description="They left by the line that they entered by")
    count: int = Field(examples=[12])
    by_class: dict[str, int] = Field(examples=[{"bus": 1, "car": 11}])


class MovementCounts(IntervalCount):
    """One camera's movements in one interval. They add up to its `count`."""

    movements: list[Movement] = Field(description="Those that occurred, in the order of the camera's lines")


class CameraMovements(BaseModel):
    """One camera's movements over a period, in all and by interval."""

    camera: str = Field(examples=["north"])
    lines: list[str] = Field(examples=[["west", "east"]])
    summary: MovementCounts
    intervals: list[MovementCounts]


def movements(
    observations: Observations, camera: str, period: Span, intervals: Sequence[Span]
) -> CameraMovements:
    """Count a camera's movements over the whole period, and in each interval."""
    lines = list(observations.site.cameras_by_id[camera].lines)
    coverage = CameraCoverage(observations, camera)

    def counts(interval: Span) -> MovementCounts:
        rows = observations.selected(camera, interval)
        counted = _count(observations.passes, rows, lines)
        return MovementCounts(**interval_count(len(rows), coverage, interval), movements=counted)

    return CameraMovements(
        camera=camera,
        lines=lines,
        summary=counts(period),
        intervals=[counts(interval) for interval in intervals],
    )


def _count(passes: Passes, rows: Integers, lines: list[str]) -> list[Movement]:
    classes_by_lines: dict[tuple[str | None, str | None], Counter[str]] = defaultdict(Counter)
    counts = np.bincount(passes.label[rows])
    for label in counts.nonzero()[0].tolist():
        vehicle_class, entry_line, exit_line = passes.labels[label]
        classes_by_lines[entry_line, exit_line][vehicle_class or UNKNOWN_CLASS] += int(counts[label])
    counted = [
        Movement(
            entry_line=entry_line,
            exit_line=exit_line,
            u_turn=exit_line is not None and exit_line == entry_line,
            count=classes.total(),
            by_class=dict(sorted(classes.items())),
        )
        for (entry_line, exit_line), classes in classes_by_lines.items()
    ]

    def place(line: str | None) -> tuple[int, bool, str]:
        """After the camera's lines come those that it no longer has, and then no line."""
        return lines.index(line) if line in lines else len(lines), line is None, line or ""

    return sorted(counted, key=lambda movement: (place(movement.entry_line), place(movement.exit_line)))
