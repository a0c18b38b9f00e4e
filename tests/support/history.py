"""Filling a store's history from matches that are given rather than found."""

from dataclasses import replace

from resight.association.assignment import PENDING
from resight_service.storage import Transaction
from resight_service.storage.keys import Keys
from tests.core.analytics.given_matches import repeated, reports_and_decisions
from tests.support.running import NOW

NOW_S = NOW.timestamp()


def fill(store, client, journeys):
    """Store the journeys as if they had been matched. Their times are in seconds from NOW."""
    reports, decisions = reports_and_decisions(store.site, repeated(journeys, [NOW_S]))
    store.reports.add([replace(report, crops=(b"crop",)) for report in reports])
    pipeline = client.pipeline()
    for record in store.reports.get(decisions).values():
        record.decision = decisions[record.id]
        store.reports.put_decision(Transaction(pipeline), record, PENDING)
    pipeline.delete(Keys(store.site.name).to_build)
    pipeline.execute()


def expire(store, client, ids, arrived_ms=1):
    """Move reports to the archive."""
    records = store.reports.get(ids)
    pipeline = client.pipeline()
    store.history.archive(Transaction(pipeline), records.values(), dict.fromkeys(records, arrived_ms))
    for record in records.values():
        store.reports.delete(Transaction(pipeline), record)
    pipeline.execute()


def write_files(store, after_s=7200):
    """Do all the mover's work on the history, as if some time had passed."""
    now_ms = store.arrivals.now_ms() + 1000 * after_s
    while store.history.write_files(now_ms):
        pass
