"""Having motion detection's kernels ready before a stream's first frame comes."""

from functools import cache

import numpy as np

from resight.detection.motion.source import MotionSource
from resight.detection.zone import Zone
from resight.site import Camera
from resight.video.frames import Frame

SIDE = 64  # of the picture
FRAME_INTERVAL_US = 200_000


@cache
def warm_up() -> None:
    """Compile the kernels, or load them from the disk cache, by following a square through a few frames."""
    camera = Camera(id="warm-up")
    source = MotionSource(Zone(camera, (SIDE, SIDE), (SIDE, SIDE)), 0, camera.longest_wait_s)
    for number in range(6):
        image = np.full((SIDE, SIDE, 3), 100, np.uint8)
        image[20:32, 9 * number : 9 * number + 12] = 200
        list(source.step(Frame(number * FRAME_INTERVAL_US, image)))
    list(source.finish())
