"""The outside programs that the tests run. Each is fetched into the user's cache when it is first needed."""

import fcntl
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

FETCH_TIMEOUT_S = 900


def promtool(*arguments, **options):
    """Run Prometheus's checker, and fail the test if it finds a fault."""
    result = subprocess.run([_find_promtool(), *arguments], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr


def _find_promtool():
    if program := shutil.which("promtool"):
        return program
    try:
        # conda-forge's Prometheus lacks it. Debian 12 has it in `prometheus`; later ones split it off.
        return _fetch_debian_packages("promtool", ["^(promtool|prometheus)$"]) / "usr/bin/promtool"
    except FetchError as error:
        pytest.fail(f"Install promtool, say with 'brew install prometheus'. Fetching it failed: {error}")


class FetchError(Exception):
    """A program could not be downloaded or unpacked."""


def _fetch_debian_packages(name, packages):
    """Unpack the packages once into the user's cache, and return the folder that stands for `/`."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "resight"
    cache.mkdir(parents=True, exist_ok=True)
    root = cache / f"debian-{name}"
    with (cache / f"debian-{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not root.exists():
            with tempfile.TemporaryDirectory(dir=cache) as scratch:
                unpacked = Path(scratch) / "unpacked"
                for archive in _download_debian_packages(packages, Path(scratch)):
                    _run("dpkg-deb", "--extract", archive, unpacked)
                unpacked.rename(root)
    return root


def _download_debian_packages(packages, folder):
    """Download the packages and whichever of their dependencies this machine lacks, and return the files.

    apt keeps its lists and downloads in `folder`, so it needs no root and does not change the system.
    """
    (folder / "lists/partial").mkdir(parents=True)
    (folder / "archives/partial").mkdir(parents=True)
    settings = [f"Dir::State::Lists={folder}/lists", f"Dir::Cache={folder}", "Debug::NoLocking=true"]
    apt = ["apt-get", "--yes", *(f"--option={setting}" for setting in settings)]
    _run(*apt, "update")
    _run(*apt, "install", "--download-only", "--reinstall", "--no-install-recommends", *packages)
    return sorted(folder.glob("archives/*.deb"))


def _run(*command):
    try:
        result = subprocess.run(command, capture_output=True, text=True, timeout=FETCH_TIMEOUT_S)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise FetchError(error) from error
    if result.returncode != 0:
        raise FetchError(result.stderr or result.stdout)
