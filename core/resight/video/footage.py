"""A camera's files, laid end to end in camera time and played as one."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from resight.common.errors import InputError
from resight.common.spans import covered_us
from resight.common.times import instants, only_instant, to_rfc3339
from resight.site import Camera
from resight.site.start_times import from_metadata, from_name
from resight.video.files import VideoFile
from resight.video.frames import Frame

# Names and metadata give whole seconds, so a gap or an overlap that is shorter than these is none.
JOIN_US, ROUNDING_US = 1_500_000, 1_000_000


class Clip(NamedTuple):
    """The part of a file that is played."""

    file: VideoFile
    start_us: int  # of the file's first frame
    from_us: int  # later than the start, if the files before cover its opening

    @property
    def until_us(self) -> int:
        return self.start_us + self.file.duration_us


class Footage:
    def __init__(self, camera: Camera) -> None:
        self.clips: list[Clip] = []
        self.warnings: list[str] = []  # of gaps, overlaps and files left out
        self._offset_us = camera.clock_offset_us
        files = self._readable(_expand(camera.source if isinstance(camera.source, tuple) else ()), camera)
        if camera.start:
            start_us = only_instant(camera.start, camera.time_zone) + self._offset_us
            for file in files:
                self._place(file, self.clips[-1].until_us if self.clips else start_us)
        else:
            self._place_in_time_order({file: self._starts(file, camera) for file in files})

    def frames(self, from_us: int = 0) -> Iterator[Frame]:
        for clip in self.clips:
            if clip.until_us > from_us:
                for time_us, image in clip.file.frames(max(from_us, clip.from_us) - clip.start_us):
                    yield Frame(clip.start_us + time_us, image)

    def share_before(self, time_us: int) -> float:
        spans = [(clip.from_us, clip.until_us) for clip in self.clips]
        return covered_us(spans, (0, time_us)) / covered_us(spans, (0, spans[-1][1]))

    def _readable(self, paths: Sequence[Path], camera: Camera) -> list[VideoFile]:
        files, errors = list[VideoFile](), list[InputError]()
        for path in paths:
            try:
                files.append(VideoFile(path))
            except InputError as error:
                # With one start for all, a file left out would shift the times of those after it.
                if not path.exists() or (camera.start and path != paths[-1]):
                    raise
                errors.append(error)
        if not files:
            raise errors[0]
        self.warnings += [f"{error}; it is left out" for error in errors]
        if untimed := [file for file in files if file.untimed]:
            self.warnings.append(
                f"{untimed[0].path} has no timestamps: taken as {untimed[0].frame_rate:.3g} frames a second"
            )
        return files

    def _starts(self, file: VideoFile, camera: Camera) -> list[int]:
        if camera.start_pattern:
            time = from_name(file.path, camera.start_pattern)
        else:
            time = from_metadata(file.path, file.creation_time)
        starts = instants(time, camera.time_zone)
        if len(starts) > 1:
            self.warnings.append(
                f"{file.path} begins as the clocks change, and is placed where it fits first"
            )
        return [start_us + self._offset_us for start_us in starts]

    def _place_in_time_order(self, starts: dict[VideoFile, list[int]]) -> None:
        """A file with two possible starts takes the first that is not yet covered."""
        while starts:
            free_us = self.clips[-1].until_us - JOIN_US if self.clips else 0
            chosen = {file: own[0] if own[0] >= free_us else own[-1] for file, own in starts.items()}
            file = min(chosen, key=chosen.__getitem__)
            self._place(file, chosen[file])
            del starts[file]

    def _place(self, file: VideoFile, start_us: int) -> None:
        end_us = self.clips[-1].until_us if self.clips else start_us
        if -min(ROUNDING_US, file.duration_us) < start_us - end_us < JOIN_US:
            start_us = end_us
        elif start_us > end_us:
            gap = f"a gap of {(start_us - end_us) / 1e6:.1f} s from {to_rfc3339(end_us)}"
            self.warnings.append(f"{gap}, between {self.clips[-1].file.path.name} and {file.path.name}")
        else:
            overlap_s = min(end_us - start_us, file.duration_us) / 1e6
            before = self.clips[-1].file.path.name
            self.warnings.append(
                f"{file.path.name} overlaps {before} by {overlap_s:.1f} s, which are played once"
            )
        if (clip := Clip(file, start_us, max(start_us, end_us))).until_us > end_us:
            self.clips.append(clip)


def _expand(written: Sequence[Path]) -> list[Path]:
    """In the order written, and a glob's files by name, with part2 before part10."""
    paths = list[Path]()
    for path in written:
        if path.exists() or not re.search(r"[*?[]", str(path)):
            paths.append(path)
            continue
        root = next(parent for parent in path.parents if parent.is_dir())  # its own name may hold a [ or *
        try:
            found = list(root.glob(str(path.relative_to(root))))
        except ValueError as error:
            raise InputError(f"{path}: {error}") from error
        if not (files := sorted(filter(Path.is_file, found), key=_by_number)):
            raise InputError(f"no file matches {path}")
        paths += files
    return list(dict.fromkeys(paths))


def _by_number(path: Path) -> list[str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", str(path))]
