"""Tells a frozen picture from a quiet road, by the sensor's noise.

A frugal encoder repeats a quiet picture exactly, but each of its keyframes brings fresh noise.
"""

from collections import deque

import cv2
import numpy as np

from resight.common.arrays import Image
from resight.detection.health.faults import Symptom

# A probe's change between two samples, in grey levels.
MAX_ROUNDING = 1  # an encoder may round a repeated picture so differently
MAX_REQUANTIZING = 20  # and a keyframe may, so differently

# Shares of the probes.
MAX_CHANGED_SHARE = 0.015  # in a picture that is repeated; this leaves room for a clock
MAX_ROUNDED_SHARE = 0.15
MAX_SETTLING_SHARE = 0.05  # just after a freeze, while an encoder still refines the picture

# Noise is everywhere, and traffic is not.
CELLS = (4, 4)
MIN_NOISY_SHARE = 0.08  # of a cell's probes
MIN_NOISY_CELLS = 0.75
MEMORY = 20  # samples
MIN_MEMORY = 3
SETTLING = 2  # the last samples before a freeze, which may be part of it
MIN_NOISY_SAMPLES = 0.9  # of those before them, for the camera to count as noisy

MIN_FROZEN_US = 2_000_000
MAX_STILL_US = 60_000_000  # longer than any camera takes between keyframes


class FreezeCheck:
    """A watcher of a camera's samples, for a picture that keeps being repeated."""

    def __init__(self) -> None:
        self._probes: Image | None = None
        self._were_noisy = deque[bool](maxlen=MEMORY)  # for the samples that were not repeats
        self._was_still = False  # between the last two samples
        self._since_us = 0  # the time of the last picture that was new
        self._keyframes = 0  # from that one on

    def step(self, probes: Image, time_us: int, keyframes: int) -> Symptom | None:
        """Take a sample of a frame's pixels, and the number of keyframes since the last sample."""
        last = self._probes
        changes = None if last is None or last.shape != probes.shape else cv2.absdiff(probes, last)
        self._probes = probes
        is_noisy = self._is_noisy()
        is_still = changes is not None and _is_still(changes, is_noisy)
        is_requantized = (
            changes is not None
            and keyframes > 0
            and _share_above(changes, MAX_REQUANTIZING) <= MAX_CHANGED_SHARE
        )
        is_repeat = is_still or (is_noisy and self._was_still and is_requantized)
        self._was_still = is_still
        if not is_repeat:
            if changes is not None:
                self._were_noisy.append(_is_noise_everywhere(changes))
            self._since_us = time_us
            self._keyframes = min(keyframes, 1)
            return None
        self._keyframes += keyframes
        lacks_noise = is_noisy or self._keyframes >= 2
        is_sure = time_us - self._since_us >= (MIN_FROZEN_US if lacks_noise else MAX_STILL_US)
        return Symptom("frozen", "its picture is frozen", self._since_us, is_sure)

    def _is_noisy(self) -> bool:
        """Return whether noise has shown in nearly every sample, so that its absence means something."""
        were_noisy = list(self._were_noisy)[:-SETTLING]
        return len(were_noisy) >= MIN_MEMORY and sum(were_noisy) >= MIN_NOISY_SAMPLES * len(were_noisy)


def _is_still(changes: Image, is_noisy: bool) -> bool:
    changed_share = _share_above(changes, MAX_ROUNDING)
    if is_noisy and changed_share <= MAX_SETTLING_SHARE:
        return _share_above(changes, MAX_REQUANTIZING) <= MAX_CHANGED_SHARE
    return changed_share <= MAX_CHANGED_SHARE and _share_above(changes, 0) <= MAX_ROUNDED_SHARE


def _is_noise_everywhere(changes: Image) -> bool:
    shares = cv2.resize((changes > MAX_ROUNDING).astype(np.float32), CELLS, interpolation=cv2.INTER_AREA)
    return _share_above(shares, MIN_NOISY_SHARE) >= MIN_NOISY_CELLS


def _share_above(values: Image, limit: float) -> float:
    return float(np.count_nonzero(values > limit) / values.size)
