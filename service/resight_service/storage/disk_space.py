"""Finding out whether Redis has failed for its disk. It exits when it cannot write, and tells no client."""

import logging
import math
import os
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import redis

from resight.common.caches import nearest_existing
from resight.common.errors import BROKEN_DISK_ERRORS, FULL_DISK_ERRORS, disk_failure
from resight_service.storage.append_only_files import file_sizes

log = logging.getLogger(__name__)

TRIAL_BYTES = 2**18
MIN_FREE_BYTES = 64_000_000  # with less, one large batch of reports may not fit
LOOK_EVERY_S = 1.0
LOG_EVERY_S = 60.0


def write_fault(folder: Path) -> str | None:
    """Try a small write in a folder, and say what is wrong with the disk if that fails."""
    try:
        # It is made where Redis's files end, so that a limit on a file's size shows too.
        offset = max(file_sizes(folder).values(), default=0)
        with tempfile.TemporaryFile(dir=folder) as file:
            file.seek(offset)
            file.write(os.urandom(TRIAL_BYTES))  # a disk may compress zeros away
    except OSError as error:
        if error.errno in FULL_DISK_ERRORS + BROKEN_DISK_ERRORS:
            return disk_failure(error, folder)
    return None


def free_bytes(folder: Path) -> int | None:
    with suppress(OSError):
        return shutil.disk_usage(folder).free
    return None


def disk_fault(folder: Path) -> str | None:
    """Do as `write_fault`, but also name a disk that has room for a small write only."""
    if fault := write_fault(folder):
        return fault
    free = free_bytes(folder)
    if free is not None and free < MIN_FREE_BYTES:
        return f"the disk that holds {folder} is nearly full (under {MIN_FREE_BYTES / 1e6:g} MB are free)"
    return None


class DiskSpace:
    """A gauge of the disk that the site's data is on. It logs each fault that it finds.

    `folder` is the data folder. With a Redis of the user's it is the storage folder, if there is one, which
    often shares that Redis's disk. That folder is not made until the first blob is stored.
    """

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._fault: str | None = None
        self._looked_s = -math.inf
        self._logged_s = -math.inf

    def free_bytes(self) -> int | None:
        return free_bytes(nearest_existing(self._folder)) if self._folder else None

    def fault_behind(self, error: Exception) -> str | None:
        """Say what is wrong with the disk, if that can explain an error of Redis's."""
        # A Redis that does not flush each write stays up, and refuses writes with this word.
        _, is_refusal, reason = str(error).rpartition("MISCONF ")
        if is_refusal:
            self._note(f"Redis cannot write to its disk ({reason.partition('. ')[0]})")
            return self._fault
        if not self._folder or not isinstance(error, redis.ConnectionError):
            return None
        if not self._fault or time.monotonic() - self._looked_s > LOOK_EVERY_S:
            self._looked_s = time.monotonic()
            self._note(disk_fault(nearest_existing(self._folder)))
        return self._fault

    def _note(self, fault: str | None) -> None:
        if fault and time.monotonic() - self._logged_s > LOG_EVERY_S:
            self._logged_s = time.monotonic()
            log.error("Reports are refused, as %s", fault)
        self._fault = fault
