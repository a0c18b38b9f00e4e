"""The matcher: scores each report against those in its links' windows, and decides."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence

from resight.association.claims import Pair, shortlist
from resight.association.revision import revise
from resight.crops import decode_crop
from resight.descriptors.link.weighing import with_keypoints
from resight.identification.cascade import compare
from resight.identification.encoding import Encoding
from resight.identification.evidence import Evidence, explain
from resight.identification.identifier import Identifier, build_identifier
from resight.identification.model import Model
from resight.identification.views import Verdict, compare_views
from resight.site import Link
from resight_service.storage import Store
from resight_service.storage.queues import Entry
from resight_service.storage.records import Record
from resight_service.workers.builder import warm_up_crop
from resight_service.workers.link_watch import watch_links

log = logging.getLogger(__name__)


class Matcher:
    def __init__(self, store: Store) -> None:
        self._store, self._rules = store, store.site.load_rules()
        self._models = {link: rules.model for link, rules in self._rules.items()}
        self.queue = store.to_match
        links = [
            (link.model_dump(exclude={"model", "descriptors"}), self._rules[link.key].ids)
            for link in store.site.links
        ]
        if store.ledger.links_changed(repr(links)):
            log.warning(
                "The links or their models have changed. That applies to new reports only: "
                "to decide recordings again, use another --data-dir or site name"
            )
        for model in set(self._models.values()):
            compare(build_identifier(warm_up_crop(), model), warm_up_crop(), model)

    def handle(self, entries: Sequence[Entry]) -> None:
        ledger = self._store.ledger
        arrived = self._store.reports.get(entry.report_id for entry in entries)
        offered = ledger.offer(arrived.values())
        records = arrived | self._store.reports.get(
            {id for _, *both in offered for id in both} - set(arrived)
        )
        candidates: dict[str, list[tuple[Link, str]]] = defaultdict(list)
        for link, earlier, later in offered:
            if link.admits(records[earlier].heading_deg, records[later].heading_deg):
                candidates[later].append((link, earlier))
        pairs, evidence = self._score(candidates, records)
        ledger.commit(entries, pairs, evidence, lambda: revise(ledger, arrived, pairs, self._rules))
        watch_links(self._store, arrived.values())

    def _score(
        self, candidates: Mapping[str, list[tuple[Link, str]]], records: Mapping[str, Record]
    ) -> tuple[list[Pair], dict[Pair, Evidence]]:
        wanted = {
            (digest, self._models[link.key])
            for own in candidates.values()
            for link, earlier in own
            for digest in records[earlier].crop_digests
        }
        identifiers = self._identifiers(wanted)
        described = (earlier for own in candidates.values() for link, earlier in own if link.descriptors)
        stored = self._store.bulk.crops(
            digest for id in {*candidates, *described} for digest in records[id].crop_digests
        )

        def crops(report_id: str) -> list[bytes]:
            return [crop for crop in map(stored.get, records[report_id].crop_digests) if crop]

        pairs, evidence = list[Pair](), {}
        for later, own in candidates.items():
            views, scored = [Encoding(decode_crop(crop)) for crop in crops(later)], {}
            for link, earlier in own:
                model, digests = self._models[link.key], records[earlier].crop_digests
                built = [identifiers[digest, model] for digest in digests if (digest, model) in identifiers]
                if built and views:
                    verdict = compare_views(built, views, model)
                    if link.descriptors and len(crops(earlier)) == len(built):  # else they have expired
                        verdict = with_keypoints(
                            verdict, self._rules[link.key].descriptors, crops(earlier), crops(later)
                        )
                    scored[_pair(link, records[earlier], records[later], verdict)] = verdict
            pairs += scored
            for pair in shortlist(list(scored)):
                evidence[pair] = explain(scored[pair], self._models[pair.link].id)
        return pairs, evidence

    def _identifiers(self, wanted: set[tuple[str, Model]]) -> dict[tuple[str, Model], Identifier]:
        """By crop digest and model. One that has expired is built again, if its crop has not."""
        stored = self._store.bulk.identifiers((digest, model.id) for digest, model in wanted)
        crops = self._store.bulk.crops(digest for (digest, _), found in stored.items() if not found)
        identifiers = {}
        for digest, model in wanted:
            if content := stored[digest, model.id]:
                identifiers[digest, model] = Identifier.from_bytes(content)
            elif crop := crops[digest]:
                identifiers[digest, model] = build_identifier(Encoding(decode_crop(crop)), model)
        return identifiers


def _pair(link: Link, earlier: Record, later: Record, verdict: Verdict) -> Pair:
    late = not {*earlier.late_behind, *later.late_behind}.isdisjoint(link.key)
    scores = verdict.score, verdict.cohort_score
    return Pair(earlier.id, later.id, link.key, earlier.time_us, later.time_us, *scores, late)
