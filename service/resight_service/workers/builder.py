"""The builder: an identifier from each view of a report, for each link that leaves its camera."""

import math
from collections.abc import Sequence

import numpy as np

from resight.crops import decode_crop
from resight.identification.encoding import Encoding
from resight.identification.identifier import build_identifier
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
        leaving = [record for record in records if self._site.links_from(record.camera)]
        crops = self._store.bulk.crops(digest for record in leaving for digest in record.crop_digests)
        identifiers = {}
        for record in leaving:
            for digest in record.crop_digests:
                if crop := crops[digest]:
                    encoding = Encoding(decode_crop(crop))
                    for model in {self._models[link.key] for link in self._site.links_from(record.camera)}:
                        identifiers[digest, model.id] = build_identifier(encoding, model).to_bytes()
        self._store.bulk.put_identifiers(identifiers, self._lifetime_s)
        self.queue.pass_on(entries)
