"""Runs the checks on a camera's frames, and keeps the faults that they find."""

from collections import deque
from collections.abc import Iterable

import cv2

from resight.common.arrays import Image
from resight.detection.health.blank import blankness
from resight.detection.health.faults import Fault, Symptom
from resight.detection.health.frozen import FreezeCheck
from resight.detection.health.viewpoint import ViewpointCheck
from resight.detection.zone import Zone
from resight.site import Camera
from resight.video.frames import Frame

SAMPLE_INTERVAL_US = 450_000  # a little under half a second, so that no usual frame rate just misses it
CALM_VIEW_INTERVAL_US = 900_000  # a whole view is slower to check, so a sound one is checked less often
MAX_GAP_US = 3_000_000  # what was seen before a longer gap says nothing about the time in it
THUMBNAIL_SIDE = 320  # the longer one
MIN_BLANK_US = 2_000_000  # from the last sound view; a switch to infrared is over sooner
RECOVERY_US = 1_400_000  # after a blank view, while detection learns the background again
UNRELIABLE_US = 5_000_000  # trouble that returns within this time is one fault
MAX_FAULTS = 2000  # more than a segment of a recording can have; a live camera forgets its oldest


class PictureMonitor:
    """A watcher of one camera's frames for a blank, frozen or moved view, and for shapes that do not fit.

    A fault is known only after it has lasted, and then counts from its start. `first_frames` show the view
    that the zone and the lines were drawn on, if the frames that follow are from a later time.
    """

    def __init__(self, camera: Camera, first_frames: Iterable[Frame] = ()) -> None:
        self.faults = deque[Fault](maxlen=MAX_FAULTS)  # the last ones may still grow
        self._ignored = camera.ignore_faults
        self._freeze = FreezeCheck()
        self._viewpoint = ViewpointCheck() if camera.has_shapes else None
        self._symptoms: list[Symptom] = []
        self._sampled_us: int | None = None
        self._viewed_us = 0  # when the whole view was last checked
        self._blank_us = 0  # when it was last blank
        self._view_symptom: Symptom | None = None
        self._frame_us = 0
        self._frame_interval_us = 1
        self._keyframes = 0  # since the last sample
        self._first_frames = first_frames

    @property
    def judged_us(self) -> int:
        """The time before which no further fault will be found."""
        unsure_since_us = [symptom.since_us for symptom in self._symptoms if not symptom.is_sure]
        return min([self._viewed_us, *unsure_since_us])

    @property
    def is_unsure(self) -> bool:
        """Whether more frames may show that the last ones had a fault."""
        return any(not symptom.is_sure for symptom in self._symptoms)

    def step(self, frame: Frame, zone: Zone) -> None:
        time_us = frame.time_us
        if self._sampled_us is None:
            self._learn_first_view()
        if self._sampled_us is None or abs(time_us - self._frame_us) > MAX_GAP_US:
            self._start_over(time_us)
        else:
            self._frame_interval_us = max(1, time_us - self._frame_us)
        self._frame_us = time_us
        self._keyframes += frame.is_keyframe
        self._extend_faults(time_us)
        if self._sampled_us is None or time_us - self._sampled_us >= SAMPLE_INTERVAL_US:
            symptoms = self._check(frame, zone)
            self._symptoms = [symptom for symptom in symptoms if symptom.kind not in self._ignored]
            self._sampled_us = time_us
            self._keyframes = 0
            self._extend_faults(time_us)

    def note_trouble(self, trouble: str, time_us: int) -> None:
        """Record that detection found the picture unreliable at a time."""
        if "unreliable" not in self._ignored:
            fault = Fault("unreliable", f"its picture is unreliable, as {trouble}", time_us, time_us + 1)
            self._record(fault, slack_us=UNRELIABLE_US)

    def _learn_first_view(self) -> None:
        if not self._viewpoint:
            return
        due_us = None
        for frame in self._first_frames:
            if due_us is None or frame.time_us >= due_us:
                self._viewpoint.step(_thumbnail(frame), frame.time_us)
                due_us = frame.time_us + SAMPLE_INTERVAL_US
        self._first_frames = ()

    def _start_over(self, time_us: int) -> None:
        self._freeze = FreezeCheck()
        if self._viewpoint:
            self._viewpoint.after_gap(time_us)
        self._symptoms = []
        self._sampled_us = None
        self._viewed_us = time_us
        self._view_symptom = None
        self._keyframes = 0

    def _check(self, frame: Frame, zone: Zone) -> list[Symptom]:
        time_us = frame.time_us
        misfit = Symptom("misfit", zone.misfit, self._viewed_us, is_sure=True) if zone.misfit else None
        is_due = self._sampled_us is None or time_us - self._viewed_us >= CALM_VIEW_INTERVAL_US
        if is_due or self._view_symptom:
            self._view_symptom = self._check_view(frame)
            self._viewed_us = time_us
        frozen = None
        if self._view_symptom and self._view_symptom.kind == "blank":
            self._freeze = FreezeCheck()
        else:
            frozen = self._freeze.step(frame.probe(zone.probe_grid), time_us, self._keyframes)
        return [symptom for symptom in (misfit, self._view_symptom, frozen) if symptom]

    def _check_view(self, frame: Frame) -> Symptom | None:
        thumbnail = _thumbnail(frame)
        look = blankness(cv2.resize(thumbnail, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
        last = self._view_symptom
        if not look:
            if (
                last
                and last.kind == "blank"
                and last.is_sure
                and frame.time_us - self._blank_us < RECOVERY_US
            ):
                return last
            return self._viewpoint.step(thumbnail, frame.time_us) if self._viewpoint else None
        self._blank_us = frame.time_us
        since_us = last.since_us if last and last.kind == "blank" else self._viewed_us
        return Symptom("blank", f"its picture is {look}", since_us, frame.time_us - since_us >= MIN_BLANK_US)

    def _extend_faults(self, time_us: int) -> None:
        # A picture is on show until the next is due. The extra tenth is for rounded frame times.
        until_us = time_us + round(1.1 * self._frame_interval_us)
        for symptom in self._symptoms:
            if symptom.is_sure:
                self._record(Fault(symptom.kind, symptom.cause, symptom.since_us, until_us), slack_us=0)

    def _record(self, fault: Fault, slack_us: int) -> None:
        """Extend the last fault with the same cause if this one carries it on, and otherwise add it."""
        for index in reversed(range(len(self.faults))):
            last = self.faults[index]
            if last.cause == fault.cause:
                if last.from_us <= fault.from_us <= last.until_us + slack_us:
                    self.faults[index] = last._replace(until_us=max(last.until_us, fault.until_us))
                    return
                break
        self.faults.append(fault)


def _thumbnail(frame: Frame) -> Image:
    width, height = frame.size
    scale = THUMBNAIL_SIDE / max(width, height)
    size = (max(8, round(width * scale)), max(8, round(height * scale)))
    return frame.grey((slice(0, height), slice(0, width)), size)
