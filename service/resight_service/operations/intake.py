"""Taking reports in: hashing their plates, making room, storing them and counting them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from resight.common.plates import hash_plate
from resight.common.reports import Report
from resight_service.operations.eviction import Eviction
from resight_service.storage.arrivals import Arrivals
from resight_service.storage.crops import CropStore, crop_digest
from resight_service.storage.disk import Disk
from resight_service.storage.plate_secret import PlateSecret
from resight_service.storage.reports import AcceptResult, Reports
from resight_service.telemetry import metrics


@dataclass(frozen=True, kw_only=True)
class Intake:
    """The one way into the service, for the reports of every input."""

    arrivals: Arrivals
    crops: CropStore
    disk: Disk
    plate_secret: PlateSecret
    reports: Reports
    eviction: Eviction
    now_us: Callable[[], int]  # the clock that the cameras' are compared with

    def accept(self, reports: Sequence[Report]) -> list[AcceptResult]:
        """Store reports and queue them. Each is stored whole or not at all, and a repeat changes nothing.

        If Redis is full and no old crops can go, it raises StorageFullError.
        """
        outcomes = self._store(reports)
        for outcome in outcomes:
            metrics.RECEIVED.labels(outcome).inc()
        return outcomes

    def accept_pushed(self, reports: Sequence[Report]) -> list[AcceptResult]:
        """Do as `accept`, but count a conflict as rejected, which is what its gateway is told."""
        outcomes = self._store(reports)
        for outcome in outcomes:
            metrics.RECEIVED.labels("rejected" if outcome == "conflict" else outcome).inc()
        return outcomes

    def count_invalid(self) -> None:
        """Count a pushed item that could not be made into a report."""
        metrics.RECEIVED.labels("rejected").inc()

    def _store(self, reports: Sequence[Report]) -> list[AcceptResult]:
        if not reports:
            return []
        self.eviction.make_room(sum(len(crop) for report in reports for crop in report.crops))
        outcomes = self.reports.add(self._with_hashed_plates(reports), self.now_us())
        repeats = [report for report, outcome in zip(reports, outcomes, strict=True) if outcome != "accepted"]
        if repeats:
            self._drop_stray_crops(repeats)
        if "deleted" in outcomes:  # its crops have passed through Redis's file again
            self.disk.ask_for_rewrite()
        return outcomes

    def _with_hashed_plates(self, reports: Sequence[Report]) -> Sequence[Report]:
        if not any(report.plate for report in reports):
            return reports
        secret = self.plate_secret.get()
        return [
            replace(report, plate=None, plate_hash=hash_plate(report.plate or "", secret))
            for report in reports
        ]

    def _drop_stray_crops(self, repeats: Sequence[Report]) -> None:
        """Delete the crops just stored for a report that was not, unless a stored one has the same."""
        ids = [report.id for report in repeats]
        ids_with_crops = self.arrivals.spared(ids) | self.reports.fresh(ids)
        kept = {
            digest for record in self.reports.get(ids_with_crops).values() for digest in record.crop_digests
        }
        just_stored = {crop_digest(report.id, crop) for report in repeats for crop in report.crops}
        self.crops.delete(just_stored - kept)
