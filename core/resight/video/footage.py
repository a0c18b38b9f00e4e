"""Lays a camera's files end to end in camera time, and plays them as one."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from resight.common.errors import InputError
from resight.common.spans import covered_us
from resight.common.times import instants, to_rfc3339, unambiguous_time_us
from resight.site import Camera
from resight.site.start_times import from_metadata, from_name
from resight.video.files import VideoFile
from resight.video.frames import Frame

# Names and metadata give only whole seconds, so files that nearly meet are taken to meet exactly.
JOIN_US = 1_500_000  # a shorter gap is closed
ROUNDING_US = 1_000_000  # a shorter overlap is undone

_SORTED_DIGITS = 20  # numbers in file names are padded to this length for sorting


class Clip(NamedTuple):
    """The part of a file that is played."""

    file: VideoFile
    start_us: int  # of the file's first frame
    from_us: int  # later than the start, if the files before cover its opening

    @property
    def until_us(self) -> int:
        return self.start_us + self.file.duration_us


class Footage:
    """A camera's video files, as clips in time order that do not overlap."""

    def __init__(self, camera: Camera) -> None:
        self.clips: list[Clip] = []
        self.warnings: list[str] = []  # about gaps, overlaps and files that are left out
        paths = _expand_globs(camera.source if isinstance(camera.source, tuple) else ())
        files = self._open_readable(paths, camera)
        if camera.start:
            start_us = unambiguous_time_us(camera.start, camera.time_zone) + camera.clock_offset_us
            for file in files:
                self._place(file, self.clips[-1].until_us if self.clips else start_us)
        else:
            self._place_in_time_order({file: self._possible_starts_us(file, camera) for file in files})

    def frames(self, from_us: int = 0) -> Iterator[Frame]:
        """Yield the frames from a time on, in camera time."""
        for clip in self.clips:
            if clip.until_us > from_us:
                skipped_us = max(from_us, clip.from_us) - clip.start_us
                for frame in clip.file.frames(skipped_us):
                    yield frame.at(clip.start_us + frame.time_us)

    def share_before(self, time_us: int) -> float:
        """Return the share of all the video that comes before a time."""
        spans = [(clip.from_us, clip.until_us) for clip in self.clips]
        end_us = self.clips[-1].until_us
        return covered_us(spans, (0, time_us)) / covered_us(spans, (0, end_us))

    def _open_readable(self, paths: Sequence[Path], camera: Camera) -> list[VideoFile]:
        """Open the files, and leave out with a warning the unreadable ones that can be spared."""
        files = []
        errors = []
        for path in paths:
            try:
                files.append(VideoFile(path))
            except InputError as error:
                # With one start for all, a file left out would shift the times of those after it.
                would_shift_others = camera.start and path != paths[-1]
                if would_shift_others or not path.exists():
                    raise
                errors.append(error)
        if not files:
            raise errors[0]
        self.warnings += [f"{error}; it is left out" for error in errors]
        if untimed := next((file for file in files if file.untimed), None):
            self.warnings.append(
                f"{untimed.path} has no timestamps: taken as {untimed.frame_rate:.3g} frames a second"
            )
        return files

    def _possible_starts_us(self, file: VideoFile, camera: Camera) -> list[int]:
        """Return when a file starts. There are two answers in the hour that repeats as clocks go back."""
        if camera.start_pattern:
            time = from_name(file.path, camera.start_pattern)
        else:
            time = from_metadata(file.path, file.creation_time)
        starts_us = instants(time, camera.time_zone)
        if len(starts_us) > 1:
            self.warnings.append(
                f"{file.path} begins as the clocks change, and is placed where it fits first"
            )
        return [start_us + camera.clock_offset_us for start_us in starts_us]

    def _place_in_time_order(self, unplaced: dict[VideoFile, list[int]]) -> None:
        """Place the earliest file each time. One with two starts takes the first, unless that is covered."""
        while unplaced:
            free_from_us = self.clips[-1].until_us - JOIN_US if self.clips else 0
            start_by_file = {
                file: starts_us[0] if starts_us[0] >= free_from_us else starts_us[-1]
                for file, starts_us in unplaced.items()
            }
            earliest = min(start_by_file, key=lambda file: start_by_file[file])
            self._place(earliest, start_by_file[earliest])
            del unplaced[earliest]

    def _place(self, file: VideoFile, start_us: int) -> None:
        """Add a clip of the part of a file that comes after the clips so far, if any part does."""
        covered_until_us = self.clips[-1].until_us if self.clips else start_us
        gap_us = start_us - covered_until_us  # negative for an overlap
        if -min(ROUNDING_US, file.duration_us) < gap_us < JOIN_US:
            start_us = covered_until_us
        elif gap_us > 0:
            self.warnings.append(
                f"a gap of {gap_us / 1e6:.1f} s from {to_rfc3339(covered_until_us)}, "
                f"between {self.clips[-1].file.path.name} and {file.path.name}"
            )
        else:
            overlap_s = min(-gap_us, file.duration_us) / 1e6
            self.warnings.append(
                f"{file.path.name} overlaps {self.clips[-1].file.path.name} by {overlap_s:.1f} s, "
                "which are played once"
            )
        clip = Clip(file, start_us=start_us, from_us=max(start_us, covered_until_us))
        if clip.until_us > covered_until_us:
            self.clips.append(clip)


def _expand_globs(sources: Sequence[Path]) -> list[Path]:
    """Return the files in the order in which they are listed, each only once."""
    paths = []
    for source in sources:
        is_glob = re.search(r"[*?[]", str(source)) and not source.exists()
        paths += _glob(source) if is_glob else [source]
    return list(dict.fromkeys(paths))


def _glob(pattern: Path) -> list[Path]:
    """Return the files that match a pattern by name, with part2 before part10."""
    # The folder that exists is taken literally, because its own name may hold a [ or a *.
    root = next(parent for parent in pattern.parents if parent.is_dir())
    try:
        matches = list(root.glob(str(pattern.relative_to(root))))
    except ValueError as error:
        raise InputError(f"{pattern}: {error}") from error
    files = [path for path in matches if path.is_file()]
    if not files:
        raise InputError(f"no file matches {pattern}")
    return sorted(files, key=_natural_sort_key)


def _natural_sort_key(path: Path) -> list[str]:
    parts = re.split(r"(\d+)", str(path))
    return [part.zfill(_SORTED_DIGITS) if part.isdigit() else part for part in parts]
