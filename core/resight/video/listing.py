"""Finds the files that a camera's source names, in the order in which they were recorded."""

import re
from collections.abc import Sequence
from pathlib import Path

from resight.common.errors import InputError

_SORTED_DIGITS = 20  # numbers in file names are padded to this length for sorting
_SYSTEM_FOLDERS = ("@eadir", "#recycle", "$recycle.bin", "__macosx", "system volume information")
_PICTURES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff", ".heic", ".thm")
_NOTES = (".txt", ".csv", ".json", ".xml", ".toml", ".ini", ".log", ".srt", ".idx", ".db", ".md5", ".pdf")
_PREVIEWS = (".lrv", ".lrf")  # small copies of the recordings, which action cameras and drones keep
# GoPro puts the chapter before the take: GH020041 follows GH010041, and GP010041 follows GOPR0041.
_CHAPTER = re.compile(r"G(?:OPR|[HXP](?P<chapter>\d\d))(?P<take>\d{4})", re.IGNORECASE)


def list_files(sources: Sequence[Path], warnings: list[str]) -> list[Path]:
    """Return the files in the order in which they are listed, each only once."""
    paths = []
    other_case = []
    for source in sources:
        if re.search(r"[*?[]", str(source)) and not source.exists():
            found, missed = _glob(source)
            paths += found
            other_case += missed
        else:
            paths.append(source)
    if left_out := sorted(set(other_case) - set(paths)):
        warnings.append(
            f"{len(left_out)} files such as {left_out[0].name} are left out, "
            "as their ending has another letter case than 'source': list both globs"
        )
    return list(dict.fromkeys(paths))


def is_next_chapter(earlier: Path, later: Path) -> bool:
    """Whether two files' names show that they are one recording, which the camera has split."""
    first = _CHAPTER.fullmatch(earlier.stem)
    second = _CHAPTER.fullmatch(later.stem)
    if not first or not second or earlier.parent != later.parent:
        return False
    return first["take"] == second["take"] and int(first["chapter"] or 0) + 1 == int(second["chapter"] or 0)


def _glob(pattern: Path) -> tuple[list[Path], list[Path]]:
    """Return the recordings that match a pattern, and those that would but for the case of their ending."""
    try:
        # The folder that exists is taken literally, because its own name may hold a [ or a *.
        root = next(parent for parent in pattern.parents if parent.is_dir())
        relative = pattern.relative_to(root)
        files = _visible_files(root, relative)
        other_suffix = relative.suffix.swapcase() if relative.suffix[1:].isalnum() else relative.suffix
        missed = _visible_files(root, relative.with_suffix(other_suffix)) if other_suffix else []
    except (ValueError, OSError) as error:
        raise InputError(f"{pattern}: {error}") from error
    if not files:
        hint = f", but {missed[0].name} has another letter case" if missed else ""
        raise InputError(f"no file matches {pattern}{hint}")
    for passed_over in (_PICTURES + _NOTES, _PREVIEWS):
        files = [path for path in files if path.suffix.lower() not in passed_over] or files
    if all(path.suffix.lower() in _PICTURES for path in files):
        raise InputError(
            f"{pattern} gives only still pictures, which have no frame rate. Make a video of them, as with: "
            f"ffmpeg -framerate 25 -pattern_type glob -i '*{files[0].suffix}' video.mp4"
        )
    return sorted(files, key=_sort_key), missed


def _visible_files(root: Path, pattern: Path) -> list[Path]:
    """As in a shell, a wildcard does not stand for a hidden file or folder."""
    asks_for_hidden = any(map(_is_hidden, pattern.parts))
    return [
        path
        for path in root.glob(str(pattern))
        if path.is_file() and (asks_for_hidden or not any(map(_is_hidden, path.relative_to(root).parts)))
    ]


def _is_hidden(name: str) -> bool:
    return (name.startswith(".") and name != "..") or name.lower() in _SYSTEM_FOLDERS


def _sort_key(path: Path) -> list[str]:
    """Put part2 before part10, and a take's chapters together."""
    if chapter := _CHAPTER.fullmatch(path.stem):
        path = path.with_stem(f"G{chapter['take']}-{chapter['chapter'] or 0}")
    parts = re.split(r"(\d+)", str(path))
    return [part.zfill(_SORTED_DIGITS) if part.isdigit() else part for part in parts]
