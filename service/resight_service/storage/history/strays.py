"""Deleting the files that the catalogue does not name: replaced ones, and those of a job that failed."""

import logging
import math

from resight_service.storage.client import Client
from resight_service.storage.history.catalogue import FOLDER, Catalogue, day_folder, day_of_file
from resight_service.storage.keys import Keys
from resight_service.storage.owned_blobs import OwnedBlobs

log = logging.getLogger(__name__)

SEARCH_INTERVAL_MS = 3_600_000  # of all the days, for what a restore or a stalled writer has left


class Strays:
    """The remover of stray files, which would count twice for an analyst and outlast a deletion."""

    def __init__(self, client: Client, keys: Keys, catalogue: Catalogue, blobs: OwnedBlobs) -> None:
        self._client = client
        self._keys = keys
        self._catalogue = catalogue
        self._blobs = blobs
        self._searched_ms = -math.inf

    def delete_due(self, now_ms: float) -> None:
        days = {int(day) for day in self._client.smembers(self._keys.history_untidy_days)}
        if now_ms - self._searched_ms >= SEARCH_INTERVAL_MS:
            files = set(self._blobs.sizes(FOLDER))
            for day in self._catalogue.days():
                files -= {part.file for part in self._catalogue.parts(day).values()}
            days.update(day for day in map(day_of_file, files) if day is not None)
            self._searched_ms = now_ms
        for day in days:
            self.delete_in(day)

    def delete_in(self, number: int) -> bool:
        """Delete one day's strays, and return False if a backup prevents it."""
        # List before claiming: a file that is found is then in the catalogue, or its writer is shut out.
        files = {file for file in self._blobs.sizes(day_folder(number)) if day_of_file(file) is not None}
        claim, day = self._catalogue.claim(number)
        if self._blobs.is_being_backed_up():
            return False
        listed = {part.file for part in day.parts.values()}
        if listed <= files:
            self._blobs.delete(files - listed)
        else:  # as when Redis is older than the storage, and the strays may be all that is left
            log.warning("The storage lacks %s", ", ".join(sorted(listed - files)))
        self._catalogue.commit([claim], [("SREM", self._keys.history_untidy_days, number)])
        return True
