"""The builder: each report's identifiers for the links that leave its camera, and its search signature."""

import math
from collections.abc import Sequence

import numpy as np

from resight.crops import decode_crop
from resight.identification.encoding import Encoding
from resight.identification.identifier import build_identifier
from resight.search.signature import signature
from resight_service.storage import Store
from resight_service.storage.queues import Entry


def warm_up_crop() -> Encoding:
    """Something to run the kernels on, so that they are compiled before the first report comes."""
    return Encoding(np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8))


class Builder:
    def __init__(self, store: Store) -> None:
        self._store, self._site = store, store.site
        self._models = {link: rules.model for link, rules in store.site.load_rules().items()}
        self.queue = store.to_build
        longest_s = max((link.travel_time_s[1] for link in self._site.links), default=0)
        self._lifetime_s = math.ceil(longest_s + self._site.lateness_s)
        for model in set(self._models.values()):
            build_identifier(warm_up_crop(), model)

    def handle(self, entries: Sequence[Entry]) -> None:
        records = self._store.reports.get(entry.report_id for entry in entries).values()
        views = {
            record.id: record.crop_digests[: None if self._site.links_from(record.camera) else 1]
            for record in records
        }
        crops = self._store.bulk.crops(digest for digests in views.values() for digest in digests)
        encodings = {digest: Encoding(decode_crop(crop)) for digest, crop in crops.items() if crop}
        identifiers = {
            (digest, model.id): build_identifier(encodings[digest], model).to_bytes()
            for record in records
            for model in {self._models[link.key] for link in self._site.links_from(record.camera)}
            for digest in encodings.keys() & record.crop_digests
        }
        self._store.bulk.put_identifiers(identifiers, self._lifetime_s)
        best_views = ((record, encodings.get(record.crop_digests[0])) for record in records)
        self._store.signatures.put((record, signature(view)) for record, view in best_views if view)
        self.queue.pass_on(entries)
