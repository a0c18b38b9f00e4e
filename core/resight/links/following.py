"""A link's next window. The window narrows when the link finds its traffic, and opens when it loses it.

An opened window takes effect from where the matches began to fail, so a jam costs few of them.
"""

import numpy as np

from resight.common.arrays import Flags
from resight.links.fitting import MIN_MATCHES, binomial_surprisal, fit_window, has_peak
from resight.links.history import NEVER_MATCH, WindowState
from resight.links.learned import SharedTraffic
from resight.links.sample import Sample
from resight.site import Link

MISFIT = 10.0  # the surprisal at which a link has lost its traffic: about a dozen misses in a row
TOLERATED_SHARE = 0.85  # of its usual match rate, that a link may fall to with no surprisal at all
RUN_UP = 5  # reports before the misses began, which are decided again as well
CAUTIOUS_MISSES = 4  # added to a sample, so that a lucky start sets no high match rate
ENOUGH_SAMPLES = 100  # matches, after which a window is fitted again only if the traffic has changed
DRIFT = 0.2  # in the logarithm of either end of the usual travel times, that counts as a change

MIN_REPORTS_TO_DISTRUST = 60  # a link with no given window stops matching when this many show no peak


def next_window(
    link: Link, current: WindowState, sample: Sample, now_us: int, traffic: SharedTraffic
) -> WindowState | None:
    """The window that a sample of the traffic since `current` began calls for, or None to keep `current`."""
    if current.state == "ready":
        return _open_if_lost(link, current, sample) or _refit_if_changed(link, current, sample, now_us)
    if not len(sample.times_us):
        return None
    sample_start_us = current.from_us if sample.is_whole else int(sample.times_us[0])

    # A window that a person gave may be too tight to show a peak, so there the calibration's finding will do.
    has_traffic = traffic == "found" and len(sample.matched_travel_s) >= MIN_MATCHES
    if has_peak(sample, link.bound_s) or (link.travel_time_s and has_traffic):
        # A link that was not trusted has held matches back, so it goes over its sample again.
        return _fit(link, sample, now_us + 1 if current.trusted else sample_start_us)
    return _distrust_if_no_traffic(link, current, sample, sample_start_us)


def _distrust_if_no_traffic(
    link: Link, current: WindowState, sample: Sample, from_us: int
) -> WindowState | None:
    if link.travel_time_s or len(sample.times_us) < MIN_REPORTS_TO_DISTRUST:
        return None
    distrusted = WindowState.open(link, from_us, current.state, trusted=False)
    distrusted = distrusted.model_copy(update={"min_probability": NEVER_MATCH})
    return None if distrusted.decides_as(current) else distrusted


def _fit(link: Link, sample: Sample, from_us: int) -> WindowState:
    window = WindowState.open(link, from_us, "ready")
    if not link.travel_time_s:
        window = window.model_copy(update=fit_window(sample, link.bound_s)._asdict())
    usual_count = int(_matched_in_usual_time(link, window, sample).sum())
    return window.model_copy(
        update={
            "samples": len(sample.matched_travel_s),
            "fitted_us": int(sample.times_us[-1]),
            "usual_share": usual_count / (len(sample.times_us) + CAUTIOUS_MISSES),
        }
    )


def _matched_in_usual_time(link: Link, window: WindowState, sample: Sample) -> Flags:
    if link.travel_time_s or not window.usual_s:
        shortest_s, longest_s = window.window_s
    else:
        shortest_s, longest_s = window.usual_s
    return (sample.travel_s >= shortest_s) & (sample.travel_s <= longest_s)


def _open_if_lost(link: Link, current: WindowState, sample: Sample) -> WindowState | None:
    """Open the window if any run of the newest reports matches in a usual time far less often than before."""
    newest_first = _matched_in_usual_time(link, current, sample.after(current.fitted_us))[::-1]
    if not len(newest_first):
        return None
    run_lengths = np.arange(1.0, len(newest_first) + 1)
    run_matches = np.cumsum(newest_first, dtype=float)
    misfits = -binomial_surprisal(run_matches, run_lengths, TOLERATED_SHARE * current.usual_share)
    if misfits.max() < MISFIT:
        return None
    worst_run_length = int(misfits.argmax()) + 1
    first = max(0, len(sample.times_us) - worst_run_length - RUN_UP)
    return WindowState.open(link, int(sample.times_us[first]), "degraded")


def _refit_if_changed(link: Link, current: WindowState, sample: Sample, now_us: int) -> WindowState | None:
    """Fit again if the window rests on few matches, if more reports match now, or if the times drifted."""
    if len(sample.matched_travel_s) < min(2 * current.samples, ENOUGH_SAMPLES):
        return None
    refitted = _fit(link, sample, now_us + 1)
    is_usual = _matched_in_usual_time(link, current, sample)
    matches_more = binomial_surprisal(int(is_usual.sum()), len(is_usual), current.usual_share) > MISFIT
    has_drifted = np.abs(np.log(np.divide(refitted.usual_s or 1, current.usual_s or 1))).max() > DRIFT
    return refitted if current.samples < ENOUGH_SAMPLES or matches_more or has_drifted else None
