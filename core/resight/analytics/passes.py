"""Reports and their matches as columns, so that millions of them fit in memory."""

import zlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from resight.analytics.classes import UNKNOWN_CLASS
from resight.common.arrays import Flags, Floats, Integers
from resight.common.reports import Pass
from resight.common.spans import Span
from resight.site.link_end import LinkEnd

Labels = tuple[str | None, str | None, str | None]  # a report's class, entry line and exit line

NO_LABELS: Labels = (None, None, None)

# In place of a row's number.
UNMATCHED = -1
NOT_LOADED = -2  # the report is matched to one that is not in the table


def report_tag(report_id: str) -> int:
    """Return two bytes that tell apart the reports of one camera and instant, once their ids have gone."""
    return zlib.crc32(report_id.encode()) & 0xFFFF


@dataclass(frozen=True, kw_only=True, eq=False)
class Passes:
    """A table with a row for each report. Each camera's rows are together, in order of time and then tag."""

    rows_by_camera: Mapping[str, slice]
    time_us: Integers
    heading_deg: Floats  # NaN if unknown
    label: Integers  # a position in `labels`
    labels: Sequence[Labels]
    earlier: Integers  # the predecessor's row, or UNMATCHED or NOT_LOADED
    is_waiting: Flags  # the matcher has not yet reached it
    ids: Sequence[str] | None = None  # the history keeps none

    @classmethod
    def from_reports(cls, by_camera: Mapping[str, Collection[Pass]], earlier_ids: Mapping[str, str]) -> Self:
        """Build the table with its ids. `earlier_ids` has each matched report's predecessor."""
        reports: list[Pass] = []
        rows_by_camera = {}
        for camera, camera_reports in by_camera.items():
            rows_by_camera[camera] = slice(len(reports), len(reports) + len(camera_reports))
            reports += sorted(camera_reports, key=lambda report: (report.time_us, report_tag(report.id)))

        rows_by_id = {report.id: row for row, report in enumerate(reports)}
        earlier = np.full(len(reports), UNMATCHED, np.int32)
        for later_id, earlier_id in earlier_ids.items():
            if later_id in rows_by_id:
                earlier[rows_by_id[later_id]] = rows_by_id.get(earlier_id, NOT_LOADED)

        codes: dict[Labels, int] = {}
        labels = ((report.vehicle_class, report.entry_line, report.exit_line) for report in reports)
        label = np.array([codes.setdefault(one, len(codes)) for one in labels], np.int32)
        return cls(
            rows_by_camera=rows_by_camera,
            time_us=np.array([report.time_us for report in reports], np.int64),
            heading_deg=np.array([report.heading_deg for report in reports], np.float32),
            label=label,
            labels=list(codes),
            earlier=earlier,
            is_waiting=np.zeros(len(reports), bool),
            ids=[report.id for report in reports],
        )

    def __len__(self) -> int:
        return len(self.time_us)

    @cached_property
    def cameras(self) -> list[str]:
        return list(self.rows_by_camera)

    @cached_property
    def class_names(self) -> list[str]:
        """The classes that occur, and the unknown one, in alphabetical order."""
        return sorted({UNKNOWN_CLASS, *(name or UNKNOWN_CLASS for name, _, _ in self.labels)})

    @cached_property
    def unknown_class(self) -> int:
        return self.class_names.index(UNKNOWN_CLASS)

    def times_us(self, camera: str) -> Integers:
        """Return the times of a camera's reports. A camera that is not in the table has none."""
        return self.time_us[self.rows_by_camera.get(camera, slice(0))]

    def rows_within(self, camera: str, spans: Sequence[Span]) -> Integers:
        first_row: int = self.rows_by_camera[camera].start
        return first_row + indices_within(self.times_us(camera), spans)

    def camera_of(self, rows: Integers) -> Integers:
        """Return each row's camera, as a position in `cameras`."""
        return self._camera_ends.searchsorted(rows, side="right")

    def class_of(self, rows: Integers) -> Integers:
        """Return each row's class, as a position in `class_names`."""
        return self._class_by_label[self.label[rows]]

    def count_classes(self, classes: Integers) -> dict[str, int]:
        """Count each class that occurs, in alphabetical order."""
        if not len(classes):
            return {}
        counts = np.bincount(classes)
        return {self.class_names[code]: int(counts[code]) for code in counts.nonzero()[0]}

    def decided_at(self, end: LinkEnd) -> Integers:
        """Return the rows at one end of a link that may be of its traffic, less those that wait."""
        rows = self.rows_by_camera[end.camera]
        blank = Pass(time_us=0, id="", camera=end.camera)
        is_admitted = ~self.is_waiting[rows]
        if end.line:
            reports = (blank._replace(entry_line=entry, exit_line=exit) for _, entry, exit in self.labels)
            is_admitted &= np.array([end.admits(report) for report in reports], bool)[self.label[rows]]
        if end.direction:
            is_known = ~np.isnan(self.heading_deg[rows])
            headings_deg, which = np.unique(self.heading_deg[rows][is_known], return_inverse=True)
            reports = (blank._replace(heading_deg=heading_deg) for heading_deg in headings_deg.tolist())
            is_admitted[is_known] &= np.array([end.admits(report) for report in reports], bool)[which]
        return np.asarray(rows.start + np.flatnonzero(is_admitted))

    @cached_property
    def _camera_ends(self) -> Integers:
        return np.array([rows.stop for rows in self.rows_by_camera.values()], np.int64)

    @cached_property
    def _class_by_label(self) -> Integers:
        codes = {name: code for code, name in enumerate(self.class_names)}
        return np.array([codes[name or UNKNOWN_CLASS] for name, _, _ in self.labels], np.int32)


def indices_within(sorted_times_us: Integers, spans: Sequence[Span]) -> Integers:
    """Return the positions of the times that lie in any of the spans."""
    runs = [np.arange(*sorted_times_us.searchsorted(span).tolist()) for span in spans]
    if len(runs) == 1:
        return runs[0]
    return np.concatenate(runs) if runs else np.zeros(0, np.int64)
