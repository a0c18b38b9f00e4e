"""The matcher: scores each report against those in its links' windows, and decides."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence

from resight.association.claims import Pair, shortlist
from resight.association.revision import revise
from resight.crops import decode_crop
from resight.identification.cascade import Comparison, compare
from resight.identification.encoding import Encoding
from resight.identification.evidence import Evidence, explain
from resight.identification.identifier import Identifier, build_identifier
from resight.identification.model import Model
from resight.site import Link
from resight_service.storage import Store
from resight_service.storage.queues import Entry
from resight_service.storage.records import Record
from resight_service.workers.builder import warm_up_crop

log = logging.getLogger(__name__)


class Matcher:
    def __init__(self, store: Store) -> None:
        self._store, self._rules = store, store.site.load_rules()
        self._models = {link: rules.model for link, rules in self._rules.items()}
        self.queue = store.to_match
        links = [(link.model_dump(exclude={"model"}), self._models[link.key].id) for link in store.site.links]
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
        candidates: dict[str, list[tuple[Link, str]]] = defaultdict(list)
        for link, earlier, later in ledger.offer(arrived.values()):
            candidates[later].append((link, earlier))
        involved = {*candidates, *(earlier for own in candidates.values() for _, earlier in own)}
        records = arrived | self._store.reports.get(involved - set(arrived))
        pairs, evidence = self._score(candidates, records)
        ledger.commit(entries, pairs, evidence, lambda: revise(ledger, arrived, pairs, self._rules))

    def _score(
        self, candidates: Mapping[str, list[tuple[Link, str]]], records: Mapping[str, Record]
    ) -> tuple[list[Pair], dict[Pair, Evidence]]:
        wanted = {(earlier, self._models[link.key]) for own in candidates.values() for link, earlier in own}
        identifiers = self._identifiers(wanted, records)
        crops = self._store.bulk.crops(records[later].crop_digest for later in candidates)
        pairs, evidence = list[Pair](), {}
        for later, own in candidates.items():
            if not (crop := crops[records[later].crop_digest]):
                continue
            encoding, scored = Encoding(decode_crop(crop)), {}
            for link, earlier in own:
                model = self._models[link.key]
                if identifier := identifiers.get((earlier, model)):
                    comparison = compare(identifier, encoding, model)
                    scored[_pair(link, records[earlier], records[later], comparison)] = comparison
            pairs += scored
            for pair in shortlist(list(scored)):
                evidence[pair] = explain(scored[pair], self._models[pair.link].id)
        return pairs, evidence

    def _identifiers(
        self, wanted: set[tuple[str, Model]], records: Mapping[str, Record]
    ) -> dict[tuple[str, Model], Identifier]:
        """The stored identifiers. One that has expired is built again, if its crop has not."""
        stored = self._store.bulk.identifiers((report_id, model.id) for report_id, model in wanted)
        crops = self._store.bulk.crops(
            records[key[0]].crop_digest for key, found in stored.items() if not found
        )
        identifiers = {}
        for report_id, model in wanted:
            if content := stored[report_id, model.id]:
                identifiers[report_id, model] = Identifier.from_bytes(content)
            elif crop := crops[records[report_id].crop_digest]:
                identifiers[report_id, model] = build_identifier(Encoding(decode_crop(crop)), model)
        return identifiers


def _pair(link: Link, earlier: Record, later: Record, comparison: Comparison) -> Pair:
    late = not {*earlier.late_behind, *later.late_behind}.isdisjoint(link.key)
    scores = comparison.score, comparison.cohort_score
    return Pair(earlier.id, later.id, link.key, earlier.time_us, later.time_us, *scores, late)
