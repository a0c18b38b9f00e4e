"""The matcher: it scores each report against its candidates on each link, and decides."""

import logging
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from resight.appearance.warm_up import warm_up
from resight.association.claims import Pair
from resight.association.link_version import LinkVersion
from resight.association.revision import revise
from resight.common.reports import Report
from resight.links.candidates import is_candidate
from resight.links.scoring import Scores, as_pairs
from resight.site import Link
from resight.site.link import LinkKey
from resight_service.storage import Store, Transaction
from resight_service.storage.links import LinkVersions
from resight_service.storage.queues import Entry
from resight_service.storage.records import Record
from resight_service.telemetry import metrics
from resight_service.workers.gallery import StoredGallery, StoredReport
from resight_service.workers.link_monitor import monitor_links
from resight_service.workers.loop import BATCH_SIZE
from resight_service.workers.recent_scores import KeptScores, Looks, RecentScores, looks_of
from resight_service.workers.scoring_ahead import unpack_scores

log = logging.getLogger(__name__)

MONITOR_INTERVAL_S = 0.1  # between checks of the links, while reports keep coming


class _OutdatedError(Exception):
    """A link has got a new version since the scoring began."""


class _ScoringJob(NamedTuple):
    """One later report on one link, with its candidates. The reports have no crops yet."""

    link: Link
    version: LinkVersion
    later: Report
    candidates: list[Report]

    @property
    def cue_ids(self) -> tuple[str, ...]:
        return tuple(cue.id for cue in self.version.scorer.template_builders)


_ScoredJob = tuple[_ScoringJob, Sequence[Scores | None]]  # with the scores of each of its candidates


class Matcher:
    """The worker that turns built reports into pair scores, decisions and events."""

    def __init__(self, store: Store) -> None:
        self.queue = store.to_match
        self._store = store
        self._links_with_news: set[LinkKey] = set()
        self._monitored_at = 0.0
        self._has_backlog = False
        self._recent_scores = RecentScores()
        for link in store.links.adopt_settings():
            log.warning("The link %r to %r has changed. That applies to new reports only", *link.key)
        warm_up()

    def handle(self, entries: Sequence[Entry]) -> None:
        while True:
            # In this order, a report that is set aside after we have read it outdates the versions.
            versions = self._store.links.link_versions()
            arrived = self._store.reports.get(entry.report_id for entry in entries)
            try:
                self._decide(entries, arrived, versions)
            except _OutdatedError:
                continue
            break
        if not all(map(self.queue.has_priority, entries)):  # they are new reports, and not revisits
            self._has_backlog = len(entries) >= BATCH_SIZE
        self._monitor_links({record.camera for record in arrived.values()})

    def when_idle(self) -> None:
        """Check every link, since another matcher may have died before it checked its own."""
        monitor_links(self._store, list(self._store.site.links))

    def _monitor_links(self, cameras_with_news: set[str]) -> None:
        site = self._store.site
        for camera in cameras_with_news:
            self._links_with_news.update(link.key for link in site.links_from(camera))
            self._links_with_news.update(link.key for link in site.links_to(camera))
        # A matcher that ran ahead of the checks would have all those reports to decide again.
        if self._has_backlog or time.monotonic() - self._monitored_at > MONITOR_INTERVAL_S:
            monitor_links(self._store, [site.links_by_key[key] for key in sorted(self._links_with_news)])
            self._links_with_news.clear()
            self._monitored_at = time.monotonic()

    def _decide(
        self, entries: Sequence[Entry], arrived: Mapping[str, Record], versions: LinkVersions
    ) -> None:
        store = self._store
        ledger = store.ledger
        jobs, records = self._find_candidates(_needing_scores(entries, arrived), versions)
        records |= arrived
        scored_ahead: dict[tuple[LinkKey, Looks], KeptScores] = {}
        for entry in entries:
            if entry.scores:
                scored_ahead |= unpack_scores(entry.scores)
        scored = [
            _mark_if_late(pair, records)
            for job, scores in self._find_scores(jobs, records, scored_ahead)
            for pair in as_pairs(job.link, job.version, job.later, job.candidates, scores)
        ]

        def commit(transaction: Transaction) -> None:
            if store.links.link_versions().version != versions.version:
                raise _OutdatedError
            timed = [id for id, record in records.items() if not record.wrong_clock]
            fresh = store.reports.fresh(timed)  # not deleted or expired meanwhile
            pairs = [pair for pair in scored if pair.earlier in fresh and pair.later in fresh]
            ledger.put_revision(transaction, revise(ledger, arrived, pairs, versions.timelines))
            ledger.put_pairs(transaction, arrived.values(), pairs)
            ledger.withdraw(transaction, (record for id, record in arrived.items() if id not in fresh))
            self.queue.finish(transaction, entries)

        ledger.transact(commit)
        metrics.PAIRS.inc(len(scored))

    def _find_candidates(
        self, arrived: Mapping[str, Record], versions: LinkVersions
    ) -> tuple[list[_ScoringJob], dict[str, Record]]:
        """The scoring that the new reports call for, and the record of every report that takes part."""
        offered = self._store.ledger.offer(arrived.values(), versions.timelines)
        offered_ids = {id for _, earlier_id, later_id in offered for id in (earlier_id, later_id)}
        records = {**arrived, **self._store.reports.get(offered_ids - arrived.keys())}
        reports = {id: record.to_report() for id, record in records.items()}

        jobs: dict[tuple[str, LinkKey], _ScoringJob] = {}
        for link, earlier_id, later_id in offered:
            earlier = reports.get(earlier_id)
            later = reports.get(later_id)
            if not earlier or not later:  # deleted or expired meanwhile
                continue
            key = (later_id, link.key)
            if key not in jobs:
                version = versions.timelines[link.key].at(later.time_us)
                jobs[key] = _ScoringJob(link, version, later, candidates=[])
            job = jobs[key]
            if is_candidate(link, job.version, earlier, later):
                job.candidates.append(earlier)
        # In this order a report's links follow each other, so they share its encoding.
        return [jobs[key] for key in sorted(jobs) if jobs[key].candidates], records

    def _find_scores(
        self,
        jobs: Sequence[_ScoringJob],
        records: Mapping[str, Record],
        scored_ahead: Mapping[tuple[LinkKey, Looks], KeptScores],
    ) -> Iterator[_ScoredJob]:
        """Take the scores that are known, which needs no crops or templates, and work out the rest."""
        unscored = []
        for job in jobs:
            later = records[job.later.id]
            if kept := scored_ahead.get((job.link.key, looks_of(later))):
                self._recent_scores.keep(job.link.key, looks_of(later), kept)
            candidates = [records[earlier.id] for earlier in job.candidates]
            if scores := self._recent_scores.find(job.link.key, job.version.scorer, later, candidates):
                yield job, scores
            else:
                unscored.append(job)
        yield from self._score(unscored, records)

    def _score(self, jobs: Sequence[_ScoringJob], records: Mapping[str, Record]) -> Iterator[_ScoredJob]:
        store = self._store
        later_crops = store.crops.get(digest for job in jobs for digest in records[job.later.id].crop_digests)

        # Links with the same cues share a gallery, and so its round trips.
        candidates_by_cues: dict[tuple[str, ...], list[Record]] = defaultdict(list)
        for job in jobs:
            candidates_by_cues[job.cue_ids] += [records[earlier.id] for earlier in job.candidates]
        galleries = {
            cue_ids: StoredGallery(store.crops, store.templates, candidates, cue_ids)
            for cue_ids, candidates in candidates_by_cues.items()
        }

        for job in jobs:
            record = records[job.later.id]
            later = record.to_report(later_crops[digest] for digest in record.crop_digests)
            if not later.crops:
                continue
            gallery = galleries[job.cue_ids]
            items = [StoredReport(earlier, gallery) for earlier in job.candidates]
            yield job, self._recent_scores.score(job.link.key, job.version.scorer, later, items, records)


def _needing_scores(entries: Sequence[Entry], arrived: Mapping[str, Record]) -> dict[str, Record]:
    """Leave out the reports that need only to be decided again. One that is pending has no pairs yet."""
    unscored = {entry.report_id for entry in entries if not entry.is_scored}
    return {
        id: record
        for id, record in arrived.items()
        if not record.wrong_clock and (id in unscored or record.decision.status == "pending")
    }


def _mark_if_late(pair: Pair, records: Mapping[str, Record]) -> Pair:
    """A pair is late if either report arrived long after newer ones of either of the link's cameras."""
    trailed_cameras = records[pair.earlier].late_behind + records[pair.later].late_behind
    if trailed_cameras and any(camera in trailed_cameras for camera in pair.link):
        return pair._replace(late=True)
    return pair
