"""The builder: each report's identifiers for the links that leave its camera, and its search signature."""

from collections.abc import Sequence

from resight.appearance.cascade.encoding import Encoding
from resight.appearance.cascade.identifier import build_identifier
from resight.appearance.signature import signature
from resight.appearance.warm_up import warm_up
from resight.imaging.crops import decode_crop
from resight_service.storage import Store
from resight_service.storage.connection import Client
from resight_service.storage.queues import Entry


class Builder:
    def __init__(self, store: Store) -> None:
        self._store, self.queue = store, store.to_build
        store.links.link_versions()
        warm_up()

    def handle(self, entries: Sequence[Entry]) -> None:
        store = self._store
        records, timelines = (
            store.reports.get(entry.report_id for entry in entries),
            store.links.link_versions().timelines,
        )
        # When memory is short the matcher builds what it needs, and nothing waits in Redis.
        is_tight = store.memory.is_tight()
        models = {
            id: {
                timelines[link.key].versions[-1].model
                for link in store.site.links_from(one.camera)
                if not is_tight
            }
            for id, one in records.items()
        }
        crops = store.bulk.crops(
            digest for id, one in records.items() for digest in one.crop_digests[: None if models[id] else 1]
        )
        encodings = {digest: Encoding(decode_crop(crop)) for digest, crop in crops.items() if crop}
        identifiers = {
            (digest, model.id): build_identifier(encodings[digest], model).to_bytes()
            for id, record in records.items()
            for model in models[id]
            for digest in encodings.keys() & record.crop_digests
        }
        best_views = ((record, encodings.get(record.crop_digests[0])) for record in records.values())
        signed = [(record, signature(view)) for record, view in best_views if view]

        def put(to: Client) -> None:
            store.bulk.put_identifiers(to, identifiers)
            store.signatures.put(to, signed)

        def pass_on(transaction: Client) -> None:
            store.signatures.index(transaction, (record for record, _ in signed))
            self.queue.pass_on(transaction, entries)

        store.connections.write(put, pass_on)
        if gone := records.keys() - store.reports.fresh(records):  # deleted or expired meanwhile
            store.retention.drop_bulk([records[id] for id in gone], spared=gone)

    def when_idle(self) -> None:
        """It has nothing to catch up on."""
