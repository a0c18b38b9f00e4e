"""Where to keep what can be made again, such as compiled kernels. A service account may have no home."""

import os
import stat
import tempfile
from pathlib import Path


def user_folder(variable: str, in_home: str) -> Path:
    """Return the folder that an XDG variable names, or else its usual one in the user's home."""
    # `Path.home` would raise for a user who has no name, as in a container.
    return Path(os.environ.get(variable) or Path(os.path.expanduser("~"), in_home))  # noqa: PTH111


def user_cache_folder() -> Path:
    return user_folder("XDG_CACHE_HOME", ".cache") / "resight"


def nearest_existing(folder: Path) -> Path:
    """Return a folder, or else the one above it in which it would be made."""
    return next((path for path in (folder, *folder.parents) if os.path.lexists(path)), folder)


def is_writable(folder: Path) -> bool:
    """Return whether files can be written in a folder, once it has been made."""
    nearest = nearest_existing(folder)
    return folder.is_absolute() and os.access(nearest, os.W_OK | os.X_OK) and nearest.is_dir()


def writable_cache_folder() -> Path:
    """Return the user's cache if it can be written, or else a private folder among the temporary files.

    If there is no such place either, it raises an OSError.
    """
    if is_writable(user_cache_folder()):
        return user_cache_folder()
    folder = Path(tempfile.gettempdir()) / f"resight-cache-{os.getuid()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    # Code is loaded from the cache, so one that another user has put there must not be trusted.
    status = folder.lstat()
    if status.st_uid != os.getuid() or not stat.S_ISDIR(status.st_mode) or status.st_mode & 0o077:
        raise PermissionError(f"{folder} is not this user's alone")
    return folder
