"""Keeping a role on the site file that is in effect, and telling Redis that it is alive."""

import logging
import os
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Generic, TypeVar

from prometheus_client import generate_latest

from resight.common.errors import InputError
from resight.site import parse_site
from resight_service.storage import StorageError, Store
from resight_service.storage.processes import ProcessHeartbeat, SiteFile
from resight_service.telemetry.metrics import REGISTRY

log = logging.getLogger(__name__)

BEAT_S = 5.0
TAKE_UP_S = 60.0  # that every role has for a new site file

Made = TypeVar("Made")


class Reloading(Generic[Made]):
    """What `make` gives for a store, made again whenever the site changes."""

    def __init__(self, store: Store, role: str, make: Callable[[Store], Made]) -> None:
        self.store, self._make, self._beaten_at = store, make, -BEAT_S
        host = socket.gethostname()
        self.beat = ProcessHeartbeat(name=f"{role}-{host}-{os.getpid()}", role=role, host=host, revision=None)
        if not self._take_up():
            if self.beat.refused:  # on its own file it would disagree with the other roles
                raise InputError(f"the site that is in effect cannot be used: {self.beat.refused[1]}")
            self.made = make(store)

    def current(self) -> Made:
        if self._take_up() or time.monotonic() - self._beaten_at > BEAT_S:
            with suppress(StorageError):  # a full Redis is no reason to stop the work that empties it
                self.store.processes.beat(
                    self.beat.model_copy(update={"metrics": generate_latest(REGISTRY).decode()})
                )
                self._beaten_at = time.monotonic()
        return self.made

    def leave(self) -> None:
        with suppress(StorageError):
            self.store.processes.leave(self.beat.name)

    def _take_up(self) -> bool:
        if (revision := self.store.processes.revision()) in (None, self.beat.revision):
            if self.beat.refused:
                self.beat.refused, self._beaten_at = None, -BEAT_S
            return False
        if (
            self.beat.refused
            and self.beat.refused[0] == revision
            and time.monotonic() < self._beaten_at + BEAT_S
        ):
            return False
        if not (file := self.store.processes.site_file()):
            return False
        try:
            store = self.store.with_site(parse_site(file.text, file.path))
            self.store, self.made = store, self._make(store)
        except InputError as error:
            log.error("The %s cannot take up the new site file: %s", self.beat.role, error)
            self.beat.refused, self._beaten_at = (file.revision, str(error)), -BEAT_S
            return False
        self.beat.revision, self.beat.refused = file.revision, None
        return True


def reload_site(store: Store, file: SiteFile) -> int:
    """Put a checked file into effect, and return how many processes run on it. If one cannot, none does."""
    before = store.processes.site_file()
    if not before or not store.processes.running():
        raise InputError(f"no service is running a site named {store.site.name!r} there")
    store.processes.publish(file)
    deadline = time.monotonic() + TAKE_UP_S
    while waiting := [beat for beat in store.processes.running() if beat.revision != file.revision]:
        for beat in waiting:
            refusal = beat.refused[1] if beat.refused and beat.refused[0] == file.revision else None
            if refusal or time.monotonic() > deadline:
                store.processes.publish(before)
                cause = refusal or f"it did not answer in {TAKE_UP_S:g} s"
                raise InputError(f"{beat.name} cannot take it up, so the file before is back: {cause}")
        time.sleep(0.1)
    return len(store.processes.running())
