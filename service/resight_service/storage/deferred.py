"""The queue entries that were set aside, because they needed the blob store while it was down."""

from resight_service.storage.client import Client
from resight_service.storage.keys import Keys

RESUMED_AT_ONCE = 500


class Deferred:
    """The store of deferred entries. `Queue.defer` adds them."""

    def __init__(self, client: Client, keys: Keys) -> None:
        self._client = client
        self._stream = keys.deferred

    def resume(self) -> None:
        """Put the oldest entries back in their queues."""
        entries = self._client.xrange(self._stream, count=RESUMED_AT_ONCE)
        if not entries:
            return
        transaction = self._client.pipeline()
        for entry_id, fields in entries:
            transaction.xadd(fields[b"stream"], {"report": fields[b"report"]})
            transaction.xdel(self._stream, entry_id)
        transaction.execute()
