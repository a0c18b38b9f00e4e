"""Noticing that the append-only files in a data folder have been cut short.

Redis loads what is left of such a file. It only logs a cut in the middle of a command, and misses any other.
"""

import json
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

FILES_FOLDER = "appendonlydir"
SIZES_FILE = f"{FILES_FOLDER}/sizes.json"
LOSSES_FILE = "losses.txt"
CUT_IN_LOG = "short read while loading the AOF"


def file_sizes(folder: Path) -> dict[str, int]:
    """Return the size of each file that Redis appends to, by name."""
    sizes = {}
    for path in (folder / FILES_FOLDER).glob("*.incr.aof"):
        with suppress(FileNotFoundError):  # a rewrite has just replaced it
            sizes[path.name] = path.stat().st_size
    return sizes


def record_sizes(folder: Path) -> None:
    """Note the files' sizes, which can only grow. Call it while Redis is not writing."""
    with suppress(OSError):  # a full disk must not keep the service from stopping
        (folder / SIZES_FILE).write_text(json.dumps(file_sizes(folder)))


def forget_sizes(folder: Path) -> None:
    (folder / SIZES_FILE).unlink(missing_ok=True)


def missing_bytes(folder: Path) -> int:
    """Return by how much the files are shorter than they were when their sizes were recorded."""
    try:
        recorded: dict[str, int] = json.loads((folder / SIZES_FILE).read_bytes())
    except (OSError, ValueError):
        return 0
    return sum(max(0, recorded.get(name, 0) - size) for name, size in file_sizes(folder).items())


def record_loss(folder: Path, description: str) -> None:
    with (folder / LOSSES_FILE).open("a") as file:
        file.write(f"On {datetime.now(UTC):%Y-%m-%d at %H:%M} UTC, {description}.\n")


def loss_warnings(folder: Path) -> list[str]:
    """Return a warning for each recorded loss. They stay until someone deletes their file."""
    path = folder / LOSSES_FILE
    try:
        losses = path.read_text(errors="replace").splitlines()
    except OSError:
        return []
    return [f"{loss} Delete {path} to clear this warning." for loss in losses]
