"""Finding a Redis server to run, or fetching one."""

import asyncio
import fcntl
import logging
import os
import re
import shutil
import subprocess
from pathlib import Path

from resight.common.caches import user_cache_folder, writable_cache_folder
from resight.common.errors import InputError

log = logging.getLogger(__name__)

MIN_MAJOR_VERSION = 7
PINNED_VERSION = "7.2.11"
FETCH_TIMEOUT_S = 180


def find_redis_server() -> Path:
    """Return the path of a recent Redis or Valkey server, and install one if there is none."""
    for name in ("redis-server", "valkey-server"):
        program = shutil.which(name)
        if program and _is_recent(program):
            return Path(program)
    try:
        return fetch_program("redis-server", PINNED_VERSION)
    except Exception as error:  # py-rattler's errors share no base class
        raise InputError(
            f"Redis 7 is not installed, and fetching it failed ({str(error) or 'timed out'}): "
            "install it, say with 'apt install redis-server' or 'brew install redis', or pass --redis-url"
        ) from error


def _is_recent(program: str) -> bool:
    banner = subprocess.run([program, "--version"], capture_output=True, text=True, check=False).stdout
    major = re.search(r"v=(\d+)", banner)
    return bool(major and int(major[1]) >= MIN_MAJOR_VERSION)


def fetch_program(name: str, version: str) -> Path:
    """Return the path of conda-forge's build of a program, which is installed once into the user's cache."""
    prefix = user_cache_folder() / f"{name}-{version}"
    if not os.access(prefix / "complete", os.F_OK):  # one that is installed runs from a read-only home too
        prefix = writable_cache_folder() / prefix.name
    complete_marker = prefix / "complete"
    if not complete_marker.exists():
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with (prefix.parent / "install.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not complete_marker.exists():  # another process may have installed it meanwhile
                log.info("No recent %s on PATH: installing conda-forge's into %s", name, prefix)
                asyncio.run(asyncio.wait_for(_install(f"{name} =={version}", prefix), FETCH_TIMEOUT_S))
                complete_marker.touch()
    return prefix / "bin" / name


async def _install(package: str, prefix: Path) -> None:
    import rattler

    gateway = rattler.Gateway(cache_dir=prefix.parent / "index")
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], [package], gateway=gateway, virtual_packages=machine)
    await rattler.install(records, prefix, cache_dir=prefix.parent / "packages", show_progress=False)
