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

HEARTBEAT_S = 5.0
RELOAD_TIMEOUT_S = 60.0  # how long every role has to take up a new site file
RELOAD_POLL_S = 0.1

Made = TypeVar("Made")


class Reloading(Generic[Made]):
    """The holder of a role's working object, which `make` builds again whenever the site file changes.

    `made` is that object, `store` is the store that it was made for, and `beat` is the role's heartbeat.
    """

    def __init__(self, store: Store, role: str, make: Callable[[Store], Made]) -> None:
        self.store = store
        self._make = make
        self._last_heartbeat_s = -HEARTBEAT_S
        host = socket.gethostname()
        self.beat = ProcessHeartbeat(name=f"{role}-{host}-{os.getpid()}", role=role, host=host, revision=None)

        if self._reload_if_changed():
            return
        if self.beat.refused:  # on its own file it would disagree with the other roles
            _, reason = self.beat.refused
            raise InputError(f"the site that is in effect cannot be used: {reason}")
        store.require_storage()
        self.value = make(store)  # no site file has been published

    def current(self) -> Made:
        """Return the object for the site file that is in effect, and send a heartbeat if one is due."""
        has_reloaded = self._reload_if_changed()
        if has_reloaded or self._is_heartbeat_due():
            self._send_heartbeat()
        return self.value

    def leave(self) -> None:
        """Take this process off the list of those that are running."""
        with suppress(StorageError):
            self.store.processes.leave(self.beat.name)

    def _is_heartbeat_due(self) -> bool:
        return time.monotonic() - self._last_heartbeat_s > HEARTBEAT_S

    def _send_heartbeat(self) -> None:
        heartbeat = self.beat.model_copy(update={"metrics": generate_latest(REGISTRY).decode()})
        with suppress(StorageError):  # a full Redis is no reason to stop the work that empties it
            self.store.processes.beat(heartbeat)
            self._last_heartbeat_s = time.monotonic()

    def _reload_if_changed(self) -> bool:
        """Take up the site file that is in effect if it is new, and return whether that happened."""
        revision = self.store.processes.revision()
        if revision is None or revision == self.beat.revision:
            if self.beat.refused:  # the refused file has been withdrawn
                self._set_refusal(None)
            return False

        # A refused file is tried again once for each heartbeat, as a missing model may have appeared.
        is_refused = _reason_for_refusing(self.beat, revision) is not None
        if is_refused and not self._is_heartbeat_due():
            return False

        file = self.store.processes.site_file()
        return file is not None and self._take_up(file)

    def _take_up(self, file: SiteFile) -> bool:
        """Switch to a site file, or else record why it is refused. Return whether it was taken up."""
        try:
            store = self.store.with_site(parse_site(file.text, file.path))
            store.require_storage()
            made = self._make(store)
        except InputError as error:
            log.error("The %s cannot take up the new site file: %s", self.beat.role, error)
            self._set_refusal((file.revision, str(error)))
            return False
        self.store = store
        self.value = made
        self.beat.revision = file.revision
        self.beat.refused = None
        return True

    def _set_refusal(self, refusal: tuple[str, str] | None) -> None:
        self.beat.refused = refusal
        self._last_heartbeat_s = -HEARTBEAT_S  # so that the next heartbeat is due at once


def reload_site(store: Store, file: SiteFile) -> int:
    """Put a checked site file into effect, and return how many processes run on it.

    If any process cannot take it up, the previous file is put back and an InputError says why.
    """
    previous_file = store.processes.site_file()
    if not previous_file or not store.processes.running():
        raise InputError(f"no service is running a site named {store.site.name!r} there")
    store.processes.publish(file)
    failure = _wait_for_processes(store, file.revision)
    if failure:
        store.processes.publish(previous_file)
        name, reason = failure
        raise InputError(f"{name} cannot take it up, so the file before is back: {reason}")
    store.outputs.keep_only(file.outputs)
    return len(store.processes.running())


def _wait_for_processes(store: Store, revision: str) -> tuple[str, str] | None:
    """Wait until every process runs on a revision. If one fails to, return its name and the reason."""
    deadline_s = time.monotonic() + RELOAD_TIMEOUT_S
    while True:
        behind = [heartbeat for heartbeat in store.processes.running() if heartbeat.revision != revision]
        if not behind:
            return None
        for heartbeat in behind:
            reason = _reason_for_refusing(heartbeat, revision)
            if reason:
                return heartbeat.name, reason
            if time.monotonic() > deadline_s:
                return heartbeat.name, f"it did not answer in {RELOAD_TIMEOUT_S:g} s"
        time.sleep(RELOAD_POLL_S)


def _reason_for_refusing(heartbeat: ProcessHeartbeat, revision: str) -> str | None:
    """Return why a process has refused this revision, or None if it has not."""
    if not heartbeat.refused:
        return None
    refused_revision, reason = heartbeat.refused
    return reason if refused_revision == revision else None
