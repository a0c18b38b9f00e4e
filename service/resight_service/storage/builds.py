"""Storing what the builder has made of a batch of reports."""

from collections.abc import Mapping, Sequence

from resight_service.storage.client import Transaction
from resight_service.storage.connection import Connections
from resight_service.storage.queues import Entry, Queue
from resight_service.storage.records import Record
from resight_service.storage.signatures import Signatures
from resight_service.storage.templates import TemplateKey, Templates


class Builds:
    """The builder's one write, which spans the templates, the signatures and its queue."""

    def __init__(
        self, connections: Connections, templates: Templates, signatures: Signatures, queue: Queue
    ) -> None:
        self._connections = connections
        self._templates = templates
        self._signatures = signatures
        self._queue = queue

    def commit(
        self,
        entries: Sequence[Entry],
        templates: Mapping[TemplateKey, bytes],
        signatures: Sequence[tuple[Record, bytes]],
        scores: Mapping[str, bytes],
    ) -> None:
        """Store the templates and signatures, and then pass the entries and their scores on."""

        def put_built(transaction: Transaction) -> None:
            self._templates.put(transaction, templates)
            self._signatures.put(transaction, signatures)

        def pass_on(transaction: Transaction) -> None:
            self._signatures.index(transaction, (record for record, _ in signatures))
            self._queue.pass_on(transaction, entries, scores)

        self._connections.write(put_built, pass_on)
