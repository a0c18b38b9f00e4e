"""Lays a camera's files end to end in camera time, and plays them as one."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from resight.common.errors import InputError
from resight.common.spans import Span, covered_us
from resight.common.times import to_rfc3339, unambiguous_time_us
from resight.site import Camera
from resight.video.files import STILL_PICTURE, VideoFile
from resight.video.frames import Frame
from resight.video.listing import is_next_chapter, list_files
from resight.video.overlaps import Relation, relate
from resight.video.starts import check_order, possible_starts_us

# Names and metadata give only whole seconds, so files that nearly meet are taken to meet exactly.
JOIN_US = 1_500_000  # a shorter gap is closed
ROUNDING_US = 1_000_000  # a shorter overlap is undone
MAX_SPEED = 5  # at which a file is played to catch up with a clock that was set back
TRUSTED_REPEATS = 3  # after so many true overlaps in a row, the recorder is known to make them


class Clip(NamedTuple):
    """The part of a file that is played."""

    file: VideoFile
    start_us: int  # of the file's first frame
    from_us: int  # later than the start, if the files before cover its opening
    speed: float = 1  # above 1 if it must fit into less time than it lasts

    @property
    def until_us(self) -> int:
        return self.camera_time_us(self.file.duration_us)

    @property
    def spans(self) -> list[Span]:
        """The times that have frames."""
        edges_us = [0, *(time_us for leap in self.file.leaps for time_us in leap), self.file.duration_us]
        times_us = [max(self.from_us, self.camera_time_us(time_us)) for time_us in edges_us]
        return [span for span in zip(times_us[::2], times_us[1::2], strict=True) if span[0] < span[1]]

    def camera_time_us(self, file_time_us: int) -> int:
        return self.start_us + round(file_time_us / self.speed)


class Footage:
    """A camera's video files, as clips in time order that do not overlap."""

    def __init__(self, camera: Camera) -> None:
        self.clips: list[Clip] = []
        self.warnings: list[str] = []  # about gaps, overlaps, doubtful times and files that are left out
        self._last_stated_us: int | None = None  # the start that the last clip's file claims
        self._repeats = 0
        paths = list_files(camera.source if isinstance(camera.source, tuple) else (), self.warnings)
        files = self._open_readable(paths, camera)
        if camera.start:
            check_order(files, self.warnings)
            start_us = unambiguous_time_us(camera.start, camera.time_zone) + camera.clock_offset_us
            for file in files:
                self._place(file, self.clips[-1].until_us if self.clips else start_us)
        else:
            self._place_in_time_order(possible_starts_us(files, camera, self.warnings))
        self._warn_of_leaps()

    def frames(self, from_us: int = 0) -> Iterator[Frame]:
        """Yield the frames from a time on, in camera time."""
        for clip in self.clips:
            if clip.until_us > from_us:
                skipped_us = round((max(from_us, clip.from_us) - clip.start_us) * clip.speed)
                for frame in clip.file.frames(skipped_us):
                    yield frame.at(clip.camera_time_us(frame.time_us))

    def share_before(self, time_us: int) -> float:
        """Return the share of all the video that comes before a time."""
        spans = [span for clip in self.clips for span in clip.spans]
        end_us = self.clips[-1].until_us
        return covered_us(spans, (0, time_us)) / covered_us(spans, (0, end_us))

    def _open_readable(self, paths: Sequence[Path], camera: Camera) -> list[VideoFile]:
        """Open the files, and leave out with a warning the unreadable ones that can be spared."""
        files = []
        errors = []
        for path in paths:
            try:
                files.append(VideoFile(path, camera.frame_rate))
            except InputError as error:
                # With one start for all, a video left out would shift the times of those after it.
                would_shift_others = camera.start and path != paths[-1] and error.code != STILL_PICTURE
                if would_shift_others or not path.exists():
                    raise
                errors.append(error)
        if not files:
            raise errors[0]
        self.warnings += [f"{error}; it is left out" for error in errors]
        if untimed := next((file for file in files if file.untimed), None):
            lack = "states no frame rate" if untimed.rate_is_guessed else "has no timestamps"
            self.warnings.append(
                f"{untimed.path} {lack}: taken as {untimed.frame_rate:.3g} frames a second. "
                "Every time depends on that, so set frame_rate to the camera's true rate"
            )
        return files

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
        if self.clips:
            self._close_false_leaps(self.clips[-1], file, start_us)
        covered_until_us = self.clips[-1].until_us if self.clips else start_us
        gap_us = start_us - covered_until_us  # negative for an overlap
        if -min(ROUNDING_US, file.duration_us) < gap_us < JOIN_US:
            clip = Clip(file, covered_until_us, covered_until_us)
        elif gap_us > 0:
            self.warnings.append(
                f"a gap of {gap_us / 1e6:.1f} s from {to_rfc3339(covered_until_us)}, "
                f"between {self.clips[-1].file.path.name} and {file.path.name}"
            )
            clip = Clip(file, start_us, start_us)
        else:
            clip = self._overlapping_clip(self.clips[-1], file, start_us)
        if clip.until_us > covered_until_us:
            self.clips.append(clip)
            self._last_stated_us = start_us

    def _close_false_leaps(self, last: Clip, file: VideoFile, start_us: int) -> None:
        """A leap in the timestamps is no true gap if the next file starts before the last would end."""
        leaps_us = sum(end_us - begin_us for begin_us, end_us in last.file.leaps)
        overlap_us = last.until_us - start_us
        if leaps_us and max(JOIN_US, leaps_us / 2) < overlap_us and start_us > last.start_us:
            last.file.close_leaps()
            self.warnings.append(
                f"the timestamps of {last.file.path.name} leap {leaps_us / 1e6:.1f} s, past the start of "
                f"{file.path.name}: the leap is taken for an error, and is closed"
            )

    def _overlapping_clip(self, last: Clip, file: VideoFile, start_us: int) -> Clip:
        """Place a file whose start is covered. It may repeat the last one, or its start may be wrong."""
        name = file.path.name
        last_name = last.file.path.name
        following = Clip(file, last.until_us, last.until_us)
        if is_next_chapter(last.file.path, file.path):
            return following
        has_same_start = start_us == self._last_stated_us
        relation = self._relate(last, file, 0 if has_same_start else start_us - last.start_us)
        overlap_us = last.until_us - start_us
        left_us = file.duration_us - overlap_us
        if relation == "continues" and has_same_start:
            self.warnings.append(
                f"{name} has the same start as {last_name}, but is played as its next chapter"
            )
            return following
        if relation == "continues" and left_us * MAX_SPEED >= file.duration_us:
            self.warnings.append(
                f"{name} carries on from {last_name}, but starts {overlap_us / 1e6:.1f} s before its end, "
                "so the recorder's clock was set back: it is played whole, and catches up with the new clock"
            )
            return following._replace(speed=file.duration_us / left_us)

        overlap = f"{name} overlaps {last_name} by {min(overlap_us, file.duration_us) / 1e6:.1f} s"
        if relation == "repeats":
            self.warnings.append(f"{overlap}, which are played once")
        else:
            self.warnings.append(
                f"{overlap}, but shows other pictures, which are left out and not counted. If the recorder's "
                "clock was set back, or the file is another camera's, give such files a camera of their own"
            )
        return Clip(file, start_us, last.until_us)

    def _relate(self, last: Clip, file: VideoFile, offset_us: int) -> Relation:
        # Some recorders overlap every file by a few seconds, and comparing them all would take long.
        is_slight = 2 * offset_us > last.file.duration_us
        if is_slight and self._repeats >= TRUSTED_REPEATS:
            return "repeats"
        relation = relate(last.file, file, max(0, offset_us))
        self._repeats = self._repeats + 1 if relation == "repeats" else 0
        return relation

    def _warn_of_leaps(self) -> None:
        for clip in self.clips:
            if leaps := clip.file.leaps:
                self.warnings.append(
                    f"the timestamps of {clip.file.path.name} leap over "
                    f"{sum(end_us - start_us for start_us, end_us in leaps) / 1e6:.1f} s in all, first at "
                    f"{to_rfc3339(clip.camera_time_us(leaps[0][0]))}, and that is taken as a gap. "
                    "If the recording has none, set frame_rate"
                )
