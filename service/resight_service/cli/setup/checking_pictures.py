"""Looks at samples of a camera's video for `resight check`, and says what is wrong with its picture."""

from collections.abc import Iterator
from itertools import takewhile

from resight.common.spans import Span
from resight.common.times import to_rfc3339
from resight.detection.health.monitor import PictureMonitor
from resight.detection.playback import Recording
from resight.detection.zone import Zone
from resight.video.frames import Frame

SAMPLE_COUNT = 8  # of a recording
SAMPLE_US = 4_000_000


def recording_warnings(recording: Recording) -> list[str]:
    """Return the faults in a few samples, which are spread from the recording's start to its end."""
    monitor = PictureMonitor(recording.camera)
    zone = None
    for sample in _sample_spans(recording):
        for frame in _frames_in(recording, sample):
            if zone is None or zone.size != frame.size:
                zone = Zone(recording.camera, frame.size, recording.drawn_size)
            monitor.step(frame, zone)
    return picture_warnings(monitor)


def picture_warnings(monitor: PictureMonitor) -> list[str]:
    """Return a warning for the first fault of each cause, as samples cannot tell how long one lasts."""
    first_faults = {fault.cause: fault for fault in reversed(monitor.faults)}
    return [fault.warning(f"first seen at {to_rfc3339(fault.from_us)}") for fault in first_faults.values()]


def _sample_spans(recording: Recording) -> list[Span]:
    first_us = recording.footage.clips[0].from_us
    last_us = recording.footage.clips[-1].until_us
    if last_us - first_us <= 2 * SAMPLE_COUNT * SAMPLE_US:
        return [(first_us, last_us)]
    step_us = (last_us - SAMPLE_US - first_us) // (SAMPLE_COUNT - 1)
    starts_us = [first_us + number * step_us for number in range(SAMPLE_COUNT)]
    return [(start_us, start_us + SAMPLE_US) for start_us in starts_us]


def _frames_in(recording: Recording, span: Span) -> Iterator[Frame]:
    start_us, end_us = span
    return takewhile(lambda frame: frame.time_us < end_us, recording.footage.frames(start_us))
