"""The interface between anything that tracks vehicles and the code that reports them."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple, Protocol

from resight.common.arrays import Floats
from resight.video.frames import Frame

PARTIAL_QUALITY = 0.4  # of a view that shows only part of a vehicle, as a share of a whole view's


class Detection(NamedTuple):
    """One track in one frame, in the picture's pixels."""

    track: int
    box: Floats  # left, top, right and bottom; its centre decides when the line is crossed
    outline: Floats  # the points that a crop must contain
    centroid: Floats  # the centre of a crop
    quality: float  # as a view: a large, whole and unobstructed vehicle is best
    is_vehicle: bool  # a track is reported only if its latest detection says so
    vehicle_class: str | None = None  # what it looks like in this frame; the track's frames vote
    class_confidence: float = 1.0  # the weight of that vote, from 0 to 1


class TrackedFrame(NamedTuple):
    """A frame with the vehicles that a source found in it."""

    frame: Frame
    detections: list[Detection]
    live_tracks: Collection[int]  # the tracks that may be detected again; any other has ended
    trouble: str | None = None  # what makes the detections unreliable, as a clause about the picture
    passed_over: Sequence[Frame] = ()  # the frames since the last tracked one, which only an observer needs


class TrackSource(Protocol):
    """Anything that finds and follows the vehicles in one camera's frames.

    A source may hold frames back, but returns them in order. It may compute a result lazily, so that a
    backlog of frames need not be in memory at once. The caller consumes each result before the next call.
    """

    def step(self, frame: Frame) -> Iterable[TrackedFrame]:
        """Take the next frame, and return the frames whose detections are now known."""

    def finish(self) -> Iterable[TrackedFrame]:
        """Return the frames that are still held back, and end all tracks.

        More frames may follow, after a gap in the video.
        """


FrameObserver = Callable[[Frame, list[Detection]], None]  # is shown each frame, say to draw a preview


def partial_view_factor(*, is_cut_off: bool, is_occluded: bool) -> float:
    """Return what to multiply a view's quality by if an edge cuts the vehicle off or another hides it."""
    return PARTIAL_QUALITY ** (int(is_cut_off) + int(is_occluded))
