"""Runs one camera's detection for a while, so that `resight preview` can draw what it sees."""

from collections.abc import Iterable
from itertools import takewhile

from resight.common.errors import InputError, naming_camera
from resight.common.progress import Progress
from resight.common.text_files import suggest
from resight.detection.playback import Recording, Segment
from resight.detection.preview import Preview
from resight.detection.reporter import Reporter
from resight.detection.sources import load_source
from resight.site import Camera, Site
from resight.video.frames import Frame, Size
from resight_service.ingest.sampling import sample_stream


def choose_camera(site: Site, name: str | None) -> Camera:
    """Return the named camera, which must have a source. Without a name, return the only one that has."""
    with_source = {camera.id: camera for camera in site.cameras if camera.source}
    if name is None:
        if len(with_source) != 1:
            choices = ", ".join(repr(camera_id) for camera_id in with_source) or "none has"
            raise InputError(f"choose a --camera that has a source: {choices}")
        (name,) = with_source
    if name not in site.cameras_by_id:
        raise InputError(f"unknown camera {name!r}; {suggest(name, with_source)}")
    if name not in with_source:
        raise InputError(f"camera {name!r} has no 'source', so there is no video to draw on")
    return with_source[name]


def watch(camera: Camera, skip_s: float, seconds: float, progress: Progress) -> tuple[Preview, Size]:
    """Detect vehicles for a while. Return the preview, and the picture size that the shapes were drawn on."""
    if camera.kind == "recording":
        return _watch_recording(Recording(camera), skip_s, seconds, progress)
    return _watch_stream(camera, seconds, progress)


def _watch_stream(camera: Camera, seconds: float, progress: Progress) -> tuple[Preview, Size]:
    preview = Preview(camera)
    reporter = Reporter(camera, observer=preview.look)
    with naming_camera(camera.id):
        load_source(camera)
        _play(sample_stream(camera, seconds), reporter, preview, seconds, progress)
    if not reporter.drawn_size:
        raise InputError(f"camera {camera.id!r} sent no picture")
    return preview, reporter.drawn_size


def _watch_recording(
    recording: Recording, skip_s: float, seconds: float, progress: Progress
) -> tuple[Preview, Size]:
    from_us = recording.footage.clips[0].from_us + round(skip_s * 1e6)
    until_us = from_us + round(seconds * 1e6)
    preview = Preview(recording.camera, from_us, until_us)
    if recording.camera.detector:  # it has no background to learn, and is too slow to begin minutes early
        frames = takewhile(lambda frame: frame.time_us < until_us, recording.footage.frames(from_us))
        reporter = Reporter(recording.camera, recording.drawn_size, preview.look)
        with naming_camera(recording.camera.id):
            _play(frames, reporter, preview, seconds, progress)
    else:
        for tick in Segment(recording, from_us, until_us).ticks(preview.look):
            preview.add(tick.reports)
            if len(preview) > 0:
                progress("Detecting", min(1, (tick.time_us - from_us) / (until_us - from_us)))
        if len(preview) > 0:
            progress("Detecting", 1)
    if len(preview) == 0:
        raise InputError(f"camera {recording.camera.id!r} has no video {skip_s:g} s after its start")
    return preview, recording.drawn_size


def _play(
    frames: Iterable[Frame], reporter: Reporter, preview: Preview, seconds: float, progress: Progress
) -> None:
    first_frame_us = None
    for frame in frames:
        if first_frame_us is None:
            first_frame_us = frame.time_us
        preview.add(reporter.step(frame))
        elapsed_s = (frame.time_us - first_frame_us) / 1e6
        progress("Watching", elapsed_s / seconds)
    preview.add(reporter.finish())
    if first_frame_us is not None:
        progress("Watching", 1)
