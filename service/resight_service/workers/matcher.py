"""The matcher: scores each report against those in its links' windows, and decides."""

import logging
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache

from resight.appearance.cascade.identifier import Identifier
from resight.appearance.cascade.model import Model
from resight.appearance.cascade.views import PairScore
from resight.appearance.scorer import encode_later, identify, score_candidates
from resight.appearance.warm_up import warm_up
from resight.association.claims import Pair
from resight.association.revision import revise
from resight.site.link import LinkKey
from resight_service.storage import Store
from resight_service.storage.connection import Client
from resight_service.storage.links import LinkVersions
from resight_service.storage.queues import Entry
from resight_service.storage.records import Record
from resight_service.telemetry import metrics
from resight_service.workers.link_monitor import watch_links

log = logging.getLogger(__name__)

WATCH_S = 0.1  # between looks at the links, while reports keep coming

Candidates = dict[tuple[str, LinkKey], list[Record]]  # by later report and link


class _OutdatedError(Exception):
    """A link has got a new version since the scoring began."""


class Matcher:
    def __init__(self, store: Store) -> None:
        self._store, self.queue = store, store.to_match
        self._unwatched, self._watched_at = set[LinkKey](), 0.0
        for link in store.links.adopt_settings():
            log.warning("The link %r to %r has changed. That applies to new reports only", *link.key)
        warm_up()

    def handle(self, entries: Sequence[Entry]) -> None:
        store = self._store
        arrived = store.reports.get(entry.report_id for entry in entries)
        while True:
            try:
                self._decide(entries, arrived, store.links.link_versions())
            except _OutdatedError:
                continue
            break
        for camera in {record.camera for record in arrived.values()}:
            self._unwatched |= {
                link.key for link in (*store.site.links_from(camera), *store.site.links_to(camera))
            }
        if time.monotonic() - self._watched_at > WATCH_S:
            watch_links(store, [store.site.links_by_key[link] for link in sorted(self._unwatched)])
            self._unwatched, self._watched_at = set(), time.monotonic()

    def when_idle(self) -> None:
        """Every link, since another matcher may have died before it looked."""
        watch_links(self._store, list(self._store.site.links))

    def _decide(
        self, entries: Sequence[Entry], arrived: Mapping[str, Record], link_versions: LinkVersions
    ) -> None:
        store, ledger = self._store, self._store.ledger
        candidates, records = self._candidates(arrived, link_versions)
        scored = list(self._score(candidates, records, link_versions))

        def commit(transaction: Client) -> None:
            if store.links.link_versions().version != link_versions.version:
                raise _OutdatedError
            fresh = store.reports.fresh(records)  # not deleted or expired meanwhile
            pairs = [pair for pair in scored if pair.earlier in fresh and pair.later in fresh]
            ledger.put_revision(transaction, revise(ledger, arrived, pairs, link_versions.timelines))
            ledger.put_pairs(transaction, arrived.values(), pairs)
            ledger.withdraw(transaction, (record for id, record in arrived.items() if id not in fresh))
            self.queue.finish(transaction, entries)

        ledger.transact(commit)
        metrics.PAIRS.inc(len(scored))

    def _candidates(
        self, arrived: Mapping[str, Record], link_versions: LinkVersions
    ) -> tuple[Candidates, dict[str, Record]]:
        offered = self._store.ledger.offer(arrived.values(), link_versions.timelines)
        others = {id for _, *both in offered for id in both} - arrived.keys()
        records = {**arrived, **self._store.reports.get(others)}
        found: Candidates = defaultdict(list)
        for link, earlier_id, later_id in offered:
            if (earlier := records.get(earlier_id)) and (later := records.get(later_id)):
                in_window = (
                    link_versions.timelines[link.key]
                    .at(later.time_us)
                    .allows(later.time_us - earlier.time_us)
                )
                if in_window and link.admits(earlier.heading_deg, later.heading_deg):
                    found[later_id, link.key].append(earlier)
        return found, records

    def _score(
        self, candidates: Candidates, records: Mapping[str, Record], link_versions: LinkVersions
    ) -> Iterator[Pair]:
        rules = {
            (later, link): link_versions.timelines[link].at(records[later].time_us)
            for later, link in candidates
        }
        identifiers = self._identifiers(
            (digest, rules[key].model)
            for key, own in candidates.items()
            for one in own
            for digest in one.crop_digests
        )
        described = (one for key, own in candidates.items() if rules[key].descriptors for one in own)
        stored = self._store.bulk.crops(
            digest
            for one in (*(records[later] for later, _ in candidates), *described)
            for digest in one.crop_digests
        )

        def crops(record: Record) -> list[bytes]:
            return [crop for crop in map(stored.get, record.crop_digests) if crop]

        encode = lru_cache(4)(lambda later, model: encode_later(crops(records[later]), model))
        for (later, link), own in sorted(candidates.items(), key=lambda item: item[0]):
            version, model = rules[later, link], rules[later, link].model
            views = (
                [built for digest in one.crop_digests if (built := identifiers[digest, model])] for one in own
            )
            if (usable := [both for both in zip(own, views, strict=True) if both[1]]) and crops(
                records[later]
            ):
                earlier = [crops(one) for one, _ in usable] if version.descriptors else []
                verdicts = score_candidates(
                    version,
                    [built for _, built in usable],
                    earlier,
                    crops(records[later]),
                    encode(later, model),
                )
                for (one, _), verdict in zip(usable, verdicts, strict=True):
                    yield _pair(link, one, records[later], verdict, model)

    def _identifiers(self, wanted: Iterable[tuple[str, Model]]) -> dict[tuple[str, Model], Identifier | None]:
        """By crop digest and model. One that is missing is built, if its crop is there."""
        models = {(digest, model.id): model for digest, model in wanted}
        stored = self._store.bulk.identifiers(models)
        crops = self._store.bulk.crops(digest for (digest, _), found in stored.items() if not found)
        identifiers: dict[tuple[str, Model], Identifier | None] = {}
        for (digest, model_id), model in models.items():
            if content := stored[digest, model_id]:
                identifiers[digest, model] = Identifier.from_bytes(content)
            else:
                identifiers[digest, model] = identify(crop, model) if (crop := crops[digest]) else None
        return identifiers


def _pair(link: LinkKey, earlier: Record, later: Record, verdict: PairScore, model: Model) -> Pair:
    behind = earlier.late_behind + later.late_behind
    scored = earlier.time_us, later.time_us, verdict.score, verdict.cohort_score
    return Pair(earlier.id, later.id, link, *scored, link[0] in behind or link[1] in behind, model.id)
