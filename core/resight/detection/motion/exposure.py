"""Measures how a camera's exposure differs between two pictures, as a gain for each channel."""

import math

import numpy as np

from resight.common.arrays import Floats, Image
from resight.detection.motion import kernels

PROBE_COUNT = 600  # roughly; exposure is measured at this many pixels of the zone
MIN_CLEAR_SHARE = 0.2  # of the probes; if fewer are clear of vehicles, all are used
DARK_OFFSET = 4.0  # grey levels added to each probe, so that nearly black ones give steady ratios
GAIN_TOLERANCE = 0.06  # in the logarithm of a gain; probes this near to a gain agree with it
STEADY_SHARE = 0.7  # if this share of the probes has barely changed, no other gain is looked for


class Probes:
    """A fixed sample of the zone's pixels."""

    def __init__(self, mask: Image) -> None:
        step = max(1, np.count_nonzero(mask) // PROBE_COUNT)
        self._indices = np.flatnonzero(mask)[::step].copy()

    def colours(self, image: Image) -> Floats:
        return np.asarray(image.reshape(-1, 3).take(self._indices, axis=0) + DARK_OFFSET)

    def ratios(self, image: Image, reference: Image) -> Floats:
        return self.colours(image) / self.colours(reference)

    def clear_ratios(self, image: Image, reference: Image, covered: Image) -> Floats:
        """Return the ratios of the probes that a mask does not cover, or of all if it covers most."""
        ratios = kernels.clear_ratios(image, reference, self._indices, covered, DARK_OFFSET)
        return ratios if len(ratios) > MIN_CLEAR_SHARE * len(self._indices) else self.ratios(image, reference)


def common_gains(ratios: Floats) -> Floats:
    """Return the ratio in each channel that most probes share.

    This is a mode. A median would be a vehicle's ratio whenever traffic fills the zone.
    """
    steady_count, steady_gains = kernels.steady_mean(ratios, math.exp(GAIN_TOLERANCE / 3))
    if steady_count > STEADY_SHARE * len(ratios):
        return steady_gains

    # Find the band of gains that holds the most probes.
    log_gains = np.log(ratios @ np.full(3, 1 / 3))
    band_width = 2 * GAIN_TOLERANCE
    band_starts = np.sort(log_gains)
    band_counts = np.searchsorted(band_starts, band_starts + band_width) - np.arange(len(band_starts))
    band_start = band_starts[band_counts.argmax()]
    chosen = (log_gains >= band_start) & (log_gains <= band_start + band_width)

    # A large change is taken for a large vehicle if half as many probes show no change.
    unchanged = np.abs(log_gains) < GAIN_TOLERANCE
    is_large_change = abs(band_start + GAIN_TOLERANCE) > band_width
    if is_large_change and unchanged.sum() > band_counts.max() / 2:
        chosen = unchanged
    ordered = np.sort(ratios[chosen], axis=0)  # `np.median` takes several times as long
    return np.asarray((ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2)
