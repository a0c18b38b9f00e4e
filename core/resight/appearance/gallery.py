"""Reports that are held in memory, in the form that the scorer takes."""

from collections.abc import Sequence

import cv2

from resight.appearance.cue import TemplateBuilder
from resight.common.arrays import Image
from resight.common.reports import Report


class LoadedReport:
    """A gallery item for a report whose crops are in memory. It builds each cue's templates once."""

    def __init__(self, report: Report) -> None:
        self.report = report
        self._templates_by_builder: dict[str, list[bytes]] = {}

    def templates(self, builder: TemplateBuilder) -> Sequence[bytes]:
        if builder.id not in self._templates_by_builder:
            self._templates_by_builder[builder.id] = builder.templates(self.report)
        return self._templates_by_builder[builder.id]

    def crops(self) -> Sequence[bytes]:
        return self.report.crops


def report_of_crops(*crops: bytes) -> Report:
    """A report with no camera or time, to score encoded crops that belong to none."""
    return Report(id="", camera="", time_us=0, crops=crops)


def report_of_images(*images: Image) -> Report:
    """The same for BGR arrays. They are encoded without loss, so the cues see these very pixels."""
    return report_of_crops(*(cv2.imencode(".bmp", image)[1].tobytes() for image in images))
