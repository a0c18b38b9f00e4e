"""A private Redis server, which keeps its data in one folder and never outlives its owner."""

import fcntl
import logging
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import redis

from resight.common.errors import InputError
from resight_service.storage import append_only_files
from resight_service.storage.binary import find_redis_server
from resight_service.storage.disk_space import disk_fault, write_fault

log = logging.getLogger(__name__)

ADDRESS_FILE = "address"
NOT_LOADED = "not_loaded"  # the code of the error when Redis ends as it starts, on a sound disk
LOCK_WAIT_S = 5  # for the Redis of a service that has just been killed to finish saving
LOCK_TRIES_PER_S = 10

# The shell becomes Redis, and leaves behind a watcher of its standard input. That pipe closes however
# the owner ends, SIGKILL included. Without SIGXFSZ, Redis meets a limit on a file's size as a full disk.
_TIED_TO_OWNER = (
    'trap "" XFSZ; exec 9<&0; { read -r _ <&9; kill $$ 2>/dev/null; } & exec "$@" </dev/null 9<&-'
)


class PrivateRedis:
    """A Redis server process, which listens only on a Unix socket that no other user can reach."""

    def __init__(self, folder: Path, socket: Path, lock: IO[str]) -> None:
        self.url = f"unix://{socket}"
        self._folder = folder
        self._lock = lock
        self._log = folder / "redis.log"
        settings = {
            "port": 0,
            "unixsocket": socket,
            "dir": folder,
            "appendonly": "yes",
            "appendfsync": "always",
            "save": "",
            "repl-diskless-sync-delay": 0,  # so that a backup begins at once
            "hash-max-listpack-entries": 512,
            "hash-max-listpack-value": 512,  # so that a report and its decision take the compact form
            "maxmemory-policy": "noeviction",
        }
        self._command = [str(find_redis_server())]
        for name, value in settings.items():
            self._command += [f"--{name}", str(value)]
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def pid(self) -> int | None:
        """The server's process id, or None if it is not running."""
        if self._process and self._process.poll() is None:
            return self._process.pid
        return None

    def start(self) -> None:
        """Start or restart the server, and wait until it answers."""
        self.stop()
        for draft in self._folder.glob("temp-*.aof"):  # of a rewrite that was broken off
            draft.unlink()
        if fault := write_fault(self._folder):
            raise InputError(f"Redis cannot start, as {fault}")
        missing_bytes = append_only_files.missing_bytes(self._folder)
        if missing_bytes:
            self._record_loss(f"by {missing_bytes:,} bytes, so the last reports and decisions in it are lost")

        self._launch()
        if not missing_bytes and append_only_files.CUT_IN_LOG in self._log.read_text(errors="replace"):
            self._record_loss("in the middle of a write, so the last reports and decisions in it may be lost")
        for warning in append_only_files.loss_warnings(self._folder):
            log.warning("%s", warning)

    def stop(self) -> None:
        if self._process:
            self._process.communicate()  # closes the pipe, and waits
            self._process = None
            append_only_files.record_sizes(self._folder)

    def disk_fault(self) -> str | None:
        """Say what is wrong with the server's disk, if anything is."""
        return disk_fault(self._folder)

    def _record_loss(self, extent: str) -> None:
        append_only_files.record_loss(self._folder, f"Redis's append-only file was found cut short {extent}")
        append_only_files.forget_sizes(self._folder)

    def _launch(self) -> None:
        with self._log.open("w") as log_file:
            self._process = subprocess.Popen(
                ["/bin/sh", "-c", _TIED_TO_OWNER, "sh", *self._command],
                stdin=subprocess.PIPE,
                stdout=log_file,
                stderr=log_file,
                pass_fds=[self._lock.fileno()],
                start_new_session=True,  # Ctrl-C must stop the workers first
            )
        with redis.Redis.from_url(self.url) as client:
            while self.pid:
                try:
                    client.ping()
                except redis.RedisError:  # not listening yet, or still loading its data
                    time.sleep(0.02)
                else:
                    return
        _, _, last_line = self._log.read_text(errors="replace").strip().rpartition("\n")
        if fault := self.disk_fault():
            raise InputError(f"Redis did not start, and {fault}: {last_line} (see {self._log})")
        raise InputError(f"Redis did not start: {last_line} (see {self._log})", NOT_LOADED)


@contextmanager
def private_redis(folder: Path) -> Iterator[PrivateRedis]:
    """Run a Redis on a data folder, which is locked against other services meanwhile."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = (folder / "lock").open("w")
    except OSError as error:
        raise InputError(f"cannot use the data folder {folder}: {error.strerror}") from error
    with lock, _socket_folder() as socket_folder:
        _acquire_lock(lock, folder)
        server = PrivateRedis(folder.absolute(), Path(socket_folder) / "redis", lock)
        try:
            server.start()
            (folder / ADDRESS_FILE).write_text(server.url)
            yield server
        finally:
            (folder / ADDRESS_FILE).unlink(missing_ok=True)
            server.stop()


@contextmanager
def redis_of(folder: Path) -> Iterator[str]:
    """Give the URL of the Redis that a service runs on this folder, or else start one for the block."""
    if not (folder / "lock").exists():
        raise InputError(f"no service has used the data folder {folder}: give its --data-dir or --redis-url")
    try:
        url = (folder / ADDRESS_FILE).read_text()
        with redis.Redis.from_url(url) as client:
            client.ping()
    except (OSError, redis.RedisError):
        with private_redis(folder) as server:
            yield server.url
    else:
        yield url


def _socket_folder() -> "tempfile.TemporaryDirectory[str]":
    """Make a private folder for the socket. It is not in the data folder, because its path must be short."""
    try:
        return tempfile.TemporaryDirectory(prefix="resight-")
    except OSError as error:
        raise InputError(
            f"cannot make a temporary folder, as the disk is full or read-only: {error.strerror}"
        ) from error


def _acquire_lock(lock: IO[str], folder: Path) -> None:
    for _ in range(LOCK_TRIES_PER_S * LOCK_WAIT_S):
        try:
            return fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(1 / LOCK_TRIES_PER_S)
    raise InputError(f"another resight is using the data folder {folder}")
