"""Measures how a camera's exposure differs between two pictures, as a gain for each channel."""

import numpy as np

from resight.common.arrays import Floats, Image

PROBE_COUNT = 600  # roughly; exposure is measured at this many pixels of the zone
DARK_OFFSET = 4.0  # grey levels added to each probe, so that nearly black ones give steady ratios
GAIN_TOLERANCE = 0.06  # in the logarithm of a gain; probes this near to a gain agree with it
STEADY_SHARE = 0.7  # if this share of the probes has barely changed, no other gain is looked for


class Probes:
    """A fixed sample of the zone's pixels."""

    def __init__(self, mask: Image) -> None:
        step = max(1, np.count_nonzero(mask) // PROBE_COUNT)
        self._indices = np.flatnonzero(mask)[::step]

    def colours(self, image: Image) -> Floats:
        return np.asarray(image.reshape(-1, 3).take(self._indices, axis=0) + DARK_OFFSET)

    def ratios(self, image: Image, reference: Image) -> Floats:
        return self.colours(image) / self.colours(reference)

    def are_outside(self, mask: Image) -> Image:
        return np.asarray(mask.take(self._indices) == 0)


def common_gains(ratios: Floats) -> Floats:
    """Return the ratio in each channel that most probes share.

    This is a mode. A median would be a vehicle's ratio whenever traffic fills the zone.
    """
    log_gains = np.log(ratios @ np.full(3, 1 / 3))
    steady = np.abs(log_gains) < GAIN_TOLERANCE / 3
    steady_count = np.count_nonzero(steady)
    if steady_count > STEADY_SHARE * len(log_gains):
        return np.asarray(steady @ ratios / steady_count)

    # Find the band of gains that holds the most probes.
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
