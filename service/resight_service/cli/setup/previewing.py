"""Running one camera's detection for a while, to draw what it sees."""

from resight.common.errors import InputError, naming_camera
from resight.common.progress import Progress
from resight.common.text_files import suggest
from resight.detection.playback import Recording, Segment
from resight.detection.preview import Preview
from resight.detection.reporter import Reporter
from resight.site import Camera, Site
from resight.video.frames import Size
from resight_service.ingest.sampling import sample_stream


def choose_camera(site: Site, name: str | None) -> Camera:
    watched = {camera.id: camera for camera in site.cameras if camera.source}
    if name is None and len(watched) == 1:
        (name,) = watched
    if name is None:
        raise InputError(
            f"choose a --camera that has a source: {', '.join(map(repr, watched)) or 'none has'}"
        )
    if name in site.cameras_by_id and name not in watched:
        raise InputError(f"camera {name!r} has no 'source', so there is no video to draw on")
    if name not in watched:
        raise InputError(f"unknown camera {name!r}; {suggest(name, watched)}")
    return watched[name]


def watch(camera: Camera, skip_s: float, seconds: float, progress: Progress) -> tuple[Preview, Size]:
    """Also returns the size of picture that the camera's shapes refer to."""
    if camera.kind == "recording":
        return _watch_recording(Recording(camera), skip_s, seconds, progress)
    preview, first_us = Preview(camera), None
    reporter = Reporter(camera, observer=preview.look)
    with naming_camera(camera.id):
        for frame in sample_stream(camera, seconds):
            first_us = first_us or frame.time_us
            preview.add(reporter.step(frame))
            progress("Watching", (frame.time_us - first_us) / 1e6 / seconds)
    preview.add(reporter.finish())
    progress("Watching", 1)
    return preview, reporter.drawn_size or frame.size


def _watch_recording(
    recording: Recording, skip_s: float, seconds: float, progress: Progress
) -> tuple[Preview, Size]:
    from_us = recording.footage.clips[0].from_us + round(skip_s * 1e6)
    until_us = from_us + round(seconds * 1e6)
    preview = Preview(recording.camera, from_us, until_us)
    for tick in Segment(recording, from_us, until_us).ticks(preview.look):
        preview.add(tick.reports)
        if preview:
            progress("Detecting", min(1, (tick.time_us - from_us) / (until_us - from_us)))
    if not preview:
        raise InputError(f"camera {recording.camera.id!r} has no video {skip_s:g} s after its start")
    progress("Detecting", 1)
    return preview, recording.drawn_size
