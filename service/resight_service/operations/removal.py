"""The steps of removing reports, which expiry, eviction and erasure share."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from resight_service.storage import Transaction
from resight_service.storage.arrivals import Arrivals
from resight_service.storage.crops import CropStore
from resight_service.storage.ledger import RedisLedger
from resight_service.storage.records import Record
from resight_service.storage.reports import Reports
from resight_service.storage.signatures import Signatures
from resight_service.storage.templates import Templates


@dataclass(frozen=True, kw_only=True)
class Removal:
    """The remover of a report's parts from the stores that hold them. Its callers decide which reports."""

    arrivals: Arrivals
    crops: CropStore
    ledger: RedisLedger
    reports: Reports
    signatures: Signatures
    templates: Templates

    def drop_appearance(self, records: Collection[Record], spared: Collection[str] = ()) -> None:
        """Delete the reports' templates, signatures and crops. Those in `spared` keep their crops."""
        unspared = [record for record in records if record.id not in spared]
        self.templates.delete(digest for record in records for digest in record.crop_digests)
        self.crops.delete(digest for record in unspared for digest in record.crop_digests)
        self.signatures.delete(records)

    def retire(self, ids: Sequence[str]) -> None:
        """Delete the reports' appearance and pair scores, but not their decisions. A full Redis allows it."""
        if not ids:
            return
        records = self.reports.get(ids).values()
        self.drop_appearance(records, self.arrivals.spared(ids))
        self.ledger.retire(ids, records)

    def drop_reports(self, transaction: Transaction, ids: Sequence[str], records: Collection[Record]) -> None:
        """Delete the reports with their pairs, claims and decisions. `records` are those that still exist."""
        self.ledger.drop_pairs(transaction, ids)
        self.ledger.withdraw(transaction, records)
        self.ledger.drop_claims(transaction, ids)
        for record in records:
            self.reports.delete(transaction, record)
        self.arrivals.delete(transaction, ids)
