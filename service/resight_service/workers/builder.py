"""The builder: it stores each report's templates and signature, and checks it against the watchlist."""

from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple

from resight.appearance.cascade.correction import NO_CORRECTION, encoding_of
from resight.appearance.cue import TemplateBuilder
from resight.appearance.signature import signature
from resight.appearance.warm_up import warm_up
from resight_service.operations.site_operations import Operations
from resight_service.storage import Store
from resight_service.storage.queues import Entry
from resight_service.storage.records import Record, WatchAlert
from resight_service.storage.templates import TemplateKey
from resight_service.workers.scoring_ahead import ScoringAhead
from resight_service.workers.watchlist import WatchlistChecker

MATCHERS_BEHIND = 96  # with so many reports in their queue, the builder scores ahead for them


class _Built(NamedTuple):
    """What has been made of a batch of reports."""

    templates: dict[TemplateKey, bytes]
    signatures: list[tuple[Record, bytes]]
    scores: dict[str, bytes]  # by report id
    alerts: list[WatchAlert]


class Builder:
    """The worker that prepares each new report, so that the matcher and search have less to do."""

    def __init__(self, store: Store) -> None:
        self.queue = store.to_build
        self.operations = Operations(store)
        self._store = store
        self._watchlist = WatchlistChecker(store)
        store.links.link_versions()  # so that a model that cannot be read is refused at the start
        warm_up()

    def handle(self, entries: Sequence[Entry]) -> None:
        store = self._store
        records = store.reports.get(entry.report_id for entry in entries)
        self._watchlist.refresh()
        built = self._build(records)
        # Before the entries are finished, so that a crash loses none.
        store.watch_alerts.publish(built.alerts)
        store.builds.commit(entries, built.templates, built.signatures, built.scores)
        gone = records.keys() - store.reports.fresh(records)  # deleted or expired meanwhile
        if gone:
            self.operations.removal.drop_appearance([records[id] for id in gone], spared=gone)

    def when_idle(self) -> None:
        """A builder has nothing to catch up on."""

    def _build(self, records: Mapping[str, Record]) -> _Built:
        store = self._store
        cues = self._cues_by_camera({record.camera for record in records.values()})
        ahead = None
        if self.queue.following_count() >= MATCHERS_BEHIND and not store.memory.is_tight():
            ahead = ScoringAhead(store, records)
        wanted_digests: list[str] = []
        for record in records.values():
            # A signature takes only the best view.
            wanted_digests += record.crop_digests if ahead or cues[record.camera] else record.crop_digests[:1]
        stored_crops = {digest: crop for digest, crop in store.crops.get(wanted_digests).items() if crop}

        # All of a report's work is done together, while its crops' encodings are at hand.
        built = _Built(templates={}, signatures=[], scores={}, alerts=[])
        for record in sorted(records.values(), key=attrgetter("time_us")):
            crops = {digest: stored_crops[digest] for digest in record.crop_digests if digest in stored_crops}
            report = record.to_report(crops.values())
            templates = {}
            for cue in cues[record.camera]:
                # A cue gives one for each crop, or none at all.
                for digest, template in zip(crops, cue.templates(report), strict=False):
                    templates[digest, cue.id] = template
            built.templates.update(templates)
            if ahead and report.crops and len(report.crops) == len(record.crop_digests):
                ahead.add_templates(templates)
                built.scores[record.id] = ahead.score(record, report)
            if best_crop := crops.get(record.crop_digests[0]):
                its_signature = signature(encoding_of(best_crop, NO_CORRECTION))
                built.signatures.append((record, its_signature))
                built.alerts.extend(self._watchlist.alerts(record, best_crop, its_signature))
        return built

    def _cues_by_camera(self, cameras: set[str]) -> dict[str, list[TemplateBuilder]]:
        """The cues of the links that leave each camera, with each cue once."""
        store = self._store
        if store.memory.is_tight():  # the matcher then builds what it needs, and nothing waits in Redis
            return {camera: [] for camera in cameras}
        timelines = store.links.link_versions().timelines
        cues_by_camera = {}
        for camera in cameras:
            scorers = [timelines[link.key].versions[-1].scorer for link in store.site.links_from(camera)]
            cues_by_id = {cue.id: cue for scorer in scorers for cue in scorer.template_builders}
            cues_by_camera[camera] = list(cues_by_id.values())
        return cues_by_camera
