"""What a survey starts from, and what it finds."""

import csv
import logging
import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

from resight.analytics.export.tables import spreadsheet_text
from resight.association.assignment import Decision
from resight.association.link_version import LinkVersion
from resight.common.directions import nearest_direction
from resight.common.errors import InputError
from resight.common.reports import Report
from resight.common.times import to_rfc3339
from resight.detection.health.faults import Fault
from resight.detection.playback import Recording, Segment
from resight.links.history import History
from resight.links.versions import load_versions
from resight.site import Site, read_site
from resight.site.link import LinkKey

log = logging.getLogger(__name__)

CSV_COLUMNS = (
    "id",
    "camera",
    "time",
    "x",
    "y",
    "status",
    "matched_report",
    "probability",
    "travel_time_s",
    "direction",
    "class",
    "entry_line",
    "exit_line",
)


@dataclass(frozen=True)
class RecordedSite:
    """A site with its links' first versions loaded, and its cameras' video files opened."""

    site: Site
    versions: dict[LinkKey, LinkVersion]
    recordings: list[Recording]

    @classmethod
    def read(cls, site_file: Path) -> Self:
        site = read_site(site_file)
        versions = load_versions(site)
        recordings = [Recording(camera) for camera in site.cameras_of_kind("recording")]
        if not recordings:
            raise InputError(
                f"{site_file}: no camera has files as its 'source', so there is nothing to match"
            )
        return cls(site, versions, recordings)

    @cached_property
    def segments(self) -> list[Segment]:
        return [segment for recording in self.recordings for segment in recording.segments()]

    def log_warnings(self) -> None:
        for camera in self.site.cameras_of_kind("stream"):
            log.warning("Camera %r is live, and is left out; 'resight serve' watches streams", camera.id)
        for recording in self.recordings:
            recording.log_warnings()


@dataclass(frozen=True, repr=False)
class Survey:
    """The vehicles that were found in a site's recordings, and the decision on each."""

    reports: list[Report]  # in time order, and without their crops
    decisions: dict[str, Decision]  # by report id
    histories: dict[LinkKey, History]
    faults: dict[str, list[Fault]] = field(default_factory=dict)  # of the pictures, by camera

    def __repr__(self) -> str:
        return f"<Survey: {self.summary()}>"

    def summary(self) -> str:
        statuses = [decision.status for decision in self.decisions.values()]
        matched = statuses.count("matched")
        ambiguous = statuses.count("ambiguous")
        return f"{len(self.reports)} reports, {matched} matched, {ambiguous} ambiguous"

    def write_csv(self, path: str | os.PathLike[str]) -> None:
        """Write a row for each report, as `resight match` does."""
        with Path(path).open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, CSV_COLUMNS)
            writer.writeheader()
            writer.writerows(_csv_row(report, self.decisions[report.id]) for report in self.reports)


def _csv_row(report: Report, decision: Decision) -> dict[str, object]:
    x, y = report.centre or (None, None)
    row = {
        "id": report.id,
        "camera": report.camera,
        "time": to_rfc3339(report.time_us),
        "x": x,
        "y": y,
        "status": decision.status,
        "matched_report": decision.matched_report,
        "probability": decision.probability,
        "travel_time_s": decision.travel_time_s,
        "direction": nearest_direction(report.heading_deg),
        "class": report.vehicle_class,
        "entry_line": report.entry_line,
        "exit_line": report.exit_line,
    }
    return {column: spreadsheet_text(cell) if isinstance(cell, str) else cell for column, cell in row.items()}
