"""Chooses a camera's track source. A new kind of source is added here, and nowhere else."""

from resight.detection.motion.source import MotionSource
from resight.detection.motion.warm_up import warm_up
from resight.detection.neural.source import NeuralSource
from resight.detection.track_file import TrackFile, TrackFileSource
from resight.detection.track_source import TrackSource
from resight.detection.zone import Zone
from resight.networks.detector import open_detector
from resight.site import Camera


def load_source(camera: Camera) -> None:
    """Do the slow part of starting a camera's source now, so that a stream's frames need not wait for it."""
    if camera.detector:
        open_detector(camera.detector)
    else:
        warm_up()


def choose_source(
    camera: Camera, zone: Zone, origin_us: int, track_file: TrackFile | None = None
) -> TrackSource:
    """Make the source for a run of frames that begins at `origin_us`."""
    if track_file:
        return TrackFileSource(track_file, zone)
    if camera.detector:
        return NeuralSource(open_detector(camera.detector), camera, zone, origin_us)
    return MotionSource(zone, origin_us, camera.longest_wait_s)
