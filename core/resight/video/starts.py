"""Finds when each of a camera's files starts, and doubts what does not agree with their lengths."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from statistics import median

from resight.common.errors import InputError
from resight.common.times import instants
from resight.site import Camera
from resight.site.start_times import NamedTime, from_metadata, from_name
from resight.video.files import VideoFile

_ROUNDING_US = 1_500_000  # of the time between two starts
_RATE_TOLERANCE = 0.1
_LEAST_USUAL_RATE = 4  # frames a second; files that suggest fewer are more likely to have gaps between them


def possible_starts_us(
    files: Sequence[VideoFile], camera: Camera, warnings: list[str]
) -> dict[VideoFile, list[int]]:
    """Return when each file starts. There are two answers in the hour that repeats as clocks go back."""
    if camera.start_pattern:
        times = _choose_readings(files, camera.start_pattern, warnings)
    else:
        times = [NamedTime(from_metadata(file.path, file.creation_time)) for file in files]
    starts_us = {}
    first_with_doubt: dict[str, VideoFile] = {}
    for file, (time, doubt, unread_offset) in zip(files, times, strict=True):
        own_starts_us = instants(time, camera.time_zone)
        if len(own_starts_us) > 1:
            warnings.append(f"{file.path} begins as the clocks change, and is placed where it fits first")
        if unread_offset is not None and instants(time - unread_offset, "UTC")[0] not in own_starts_us:
            doubt = f"its offset from UTC is not that of {camera.time_zone}: add %z or %Z to start_pattern"
        if doubt:
            first_with_doubt.setdefault(doubt, file)
        starts_us[file] = [start_us + camera.clock_offset_us for start_us in own_starts_us]
    warnings += [f"the name {file.path.name}: {doubt}" for doubt, file in first_with_doubt.items()]
    _check_frame_rate({file: own[0] for file, own in starts_us.items()}, warnings)
    return starts_us


def check_order(files: Sequence[VideoFile], warnings: list[str]) -> None:
    """Warn if files that are played one after another were made in another order, by their tags."""
    for earlier, later in pairwise(files):
        with suppress(InputError, TypeError):  # one has no tag, or only one has an offset
            if from_metadata(later.path, later.creation_time) < from_metadata(
                earlier.path, earlier.creation_time
            ):
                warnings.append(
                    f"{later.path.name} is played after {earlier.path.name}, but its creation_time "
                    "is earlier: if the order is wrong, list the files in 'source', or leave out 'start'"
                )
                return


def _choose_readings(files: Sequence[VideoFile], pattern: str, warnings: list[str]) -> list[NamedTime]:
    """Where names hold several times, take the first by which the files do not pile up."""
    readings = [from_name(file.path, pattern) for file in files]
    choices = [
        [own[min(position, len(own) - 1)] for own in readings] for position in range(max(map(len, readings)))
    ]
    lengths_s = [file.duration_us / 1e6 for file in files]

    def piled_up(choice: list[NamedTime]) -> int:
        spans = sorted(zip((reading.time.replace(tzinfo=None) for reading in choice), lengths_s, strict=True))
        return sum(
            (later - time).total_seconds() < length_s / 2 for (time, length_s), (later, _) in pairwise(spans)
        )

    chosen = min(choices, key=piled_up)
    for file, own, reading in zip(files, readings, chosen, strict=True):
        if len(own) > 1:
            warnings.append(
                f"the name {file.path.name} holds more than one time that fits, and "
                f"{reading.time.isoformat()} is taken: put more of the name in start_pattern"
            )
            break
    return chosen


def _check_frame_rate(starts_us: dict[VideoFile, int], warnings: list[str]) -> None:
    """Notice files that all last too long, or not long enough, for the time from each start to the next."""
    files = sorted(starts_us, key=starts_us.__getitem__)
    spacings_us = {file: starts_us[later] - starts_us[file] for file, later in pairwise(files)}
    rates = [
        file.frame_rate * file.duration_us / spacing_us
        for file, spacing_us in spacings_us.items()
        if spacing_us > 0 and abs(spacing_us - file.duration_us) > _ROUNDING_US and not file.leaps
    ]
    if not rates:
        return
    rate = median(rates)
    stated_rate = files[0].frame_rate
    agreeing = sum(abs(other / rate - 1) < _RATE_TOLERANCE for other in rates)
    is_usual = rate >= _LEAST_USUAL_RATE and abs(rate / stated_rate - 1) > _RATE_TOLERANCE
    if not is_usual or agreeing < 0.75 * len(spacings_us):
        return
    evidence = f"by the times at which the files start, it is {rate:.3g} frames a second"
    if files[0].rate_is_guessed:
        raise InputError(f"{files[0].path} states no frame rate, and {evidence}: set frame_rate")
    if agreeing > 1:
        warnings.append(
            f"the files state a frame rate of {stated_rate:.3g}, but {evidence}: "
            "if the video plays too fast or too slowly, set frame_rate"
        )
