"""Which of a camera's vehicles belong to a link."""

from collections.abc import Iterable
from typing import NamedTuple

from resight.common.directions import DirectionName, moves_towards
from resight.common.reports import Pass, Report

USUAL_ARMS = 4  # of a junction


class LinkEnd(NamedTuple):
    """The camera at one end of a link, and the way that the link's traffic passes it."""

    camera: str
    direction: DirectionName | None = None
    line: str | None = None
    is_start: bool = False  # a link starts at a vehicle's last line, and ends at its first

    def reports_to_read(self, wanted: int) -> int:
        """How many of the camera's reports are likely to hold `wanted` of the link's."""
        if self.line:
            return USUAL_ARMS * wanted
        return 2 * wanted if self.direction else wanted

    def admitted(self, reports: Iterable[Pass]) -> list[Pass]:
        if self.line is None and self.direction is None:
            return list(reports)
        return [report for report in reports if self.admits(report)]

    def admits(self, report: Report | Pass) -> bool:
        """Whether a report of this camera may be of the link's traffic. What it does not say is no bar."""
        crossed = report.entry_line
        if self.is_start and report.exit_line:
            crossed = report.exit_line
        is_at_line = self.line is None or crossed is None or crossed == self.line
        return is_at_line and moves_towards(report.heading_deg, self.direction)
