"""Running the mover in a test's own thread, and looking at what it has stored."""

from unittest.mock import patch

from resight_service.operations.site_operations import Operations
from resight_service.workers.mover import move_once

AFTER_THE_WINDOW_S = 80 + 600 + 60  # of the sample link, with the default lateness and a minute more


@patch("resight_service.storage.segment_writer.DELETE_AFTER_S", 0)
def move(store, after_s=AFTER_THE_WINDOW_S):
    """Run the mover until it has nothing to do, as if some seconds had passed. Return its health."""
    operations = Operations(store)
    with patch.object(store.arrivals, "now_ms", return_value=store.arrivals.now_ms() + 1000 * after_s):
        for _ in range(2):  # the second deletes what the first has unlisted
            has_more = True
            while has_more:
                has_more, health = move_once(operations)
    store.storage_health.put(health)
    return health


def segments(store):
    """Return the content of each segment in the blob store."""
    return [store.blobs.get(key) for key in store.blobs.sizes("segments")]


def appearance(store, reports):
    """Return all that the mover handles, as the service reads it."""
    ids = [report.id for report in reports]
    return {
        "crops": {report.id: report.crops for report in store.reports.with_crops(ids)},
        "signatures": store.signatures.find(store.site.cameras_by_id, (0, 2**62)),
        "incoming": {id: sorted(pairs) for id, pairs in store.ledger.incoming(ids).items()},
        "outgoing": {id: sorted(pairs) for id, pairs in store.ledger.outgoing(ids).items()},
    }
