"""A link's next timing. It narrows once it has found its traffic, and opens again when it loses it.

Opening takes effect from where the matches began to fail, so a jam loses few of them.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from resight.common.arrays import Flags
from resight.links.fitting import binomial_surprisal, fit_window, has_peak, is_plentiful
from resight.links.history import NEVER, History, WindowState
from resight.links.sample import Sample
from resight.site import Link

STEP_US, UNREADY_STEP_US = 60_000_000, 5_000_000  # of camera time, between looks
MISFIT = 10.0  # the surprise at which a link has lost its traffic: about a dozen misses in a row
RUN_UP = 5  # reports before that, which are gone over as well
ENOUGH_SAMPLES = 100
DRIFT = 0.2  # of the logarithm of either end of the usual times
MIN_STRANGERS, STRANGERS_SHARE = 60, 0.08  # this many reports, with this few matches, end the trust


class WindowUpdate(NamedTuple):
    history: History
    looked_us: int  # the camera time that it has been followed up to
    revisit_us: int | None = None  # the reports from this time on must be decided again first


def is_due(history: History, looked_us: int, horizon_us: int) -> bool:
    step_us = STEP_US if history.timings[-1].state == "ready" else UNREADY_STEP_US
    return not history.window_pinned and horizon_us - looked_us >= step_us


def advance(
    link: Link, history: History, until_us: int, sample: Callable[[WindowState], Sample]
) -> WindowUpdate:
    """One look. `sample` gives the reports from a timing's start up to `until_us`."""
    timing = history.timings[-1]
    following = _next_timing(link, timing, sample(timing), until_us)
    if following is None:
        return WindowUpdate(history, until_us)
    revisit_us = None if following.decides_as(timing) else following.from_us
    return WindowUpdate(history.with_timing(following), until_us, revisit_us)


def _next_timing(link: Link, timing: WindowState, sample: Sample, now_us: int) -> WindowState | None:
    """A window that a person gave may be too tight for matches to bunch in, and is some evidence itself."""
    if timing.state == "ready":
        return _opened(link, timing, sample) or _refitted(link, timing, sample, now_us)
    if not (reports := len(sample.times_us)):
        return None
    start_us = timing.from_us if sample.is_whole else int(sample.times_us[0])
    if has_peak(sample, link.bound_s) or (link.travel_time_s and is_plentiful(sample)):
        return _fitted(link, sample, now_us + 1 if timing.trusted else start_us)
    doubted = WindowState.open(link, start_us, timing.state, trusted=False)
    if not link.travel_time_s:
        doubted = doubted.model_copy(update={"min_probability": NEVER})
    elif len(sample.found_s) >= STRANGERS_SHARE * reports:
        return None
    return doubted if reports >= MIN_STRANGERS and not doubted.decides_as(timing) else None


def _fitted(link: Link, sample: Sample, from_us: int) -> WindowState:
    timing = WindowState.open(link, from_us, "ready")
    if not link.travel_time_s:
        timing = timing.model_copy(update=fit_window(sample, link.bound_s)._asdict())
    # A few more reports that did not match are counted in, so that a lucky start sets no high bar.
    share = _are_usual(link, timing, sample).sum() / (len(sample.times_us) + 4)
    fitted = {
        "samples": len(sample.found_s),
        "fitted_us": int(sample.times_us[-1]),
        "usual_share": share.item(),
    }
    return timing.model_copy(update=fitted)


def _are_usual(link: Link, timing: WindowState, sample: Sample) -> Flags:
    low_s, high_s = timing.window_s if link.travel_time_s else timing.usual_s or timing.window_s
    return (sample.travel_s >= low_s) & (sample.travel_s <= high_s)


def _opened(link: Link, timing: WindowState, sample: Sample) -> WindowState | None:
    """If the newest reports, however many, match in a usual time much less often than they did."""
    usual = _are_usual(link, timing, sample.after(timing.fitted_us))[::-1]
    misfit = -binomial_surprisal(
        np.cumsum(usual, dtype=float), np.arange(1.0, len(usual) + 1), 0.85 * timing.usual_share
    )
    if not len(usual) or misfit.max() < MISFIT:
        return None
    first = max(0, len(sample.times_us) - 1 - int(misfit.argmax()) - RUN_UP)
    return WindowState.open(link, int(sample.times_us[first]), "degraded")


def _refitted(link: Link, timing: WindowState, sample: Sample, now_us: int) -> WindowState | None:
    """While it rests on few matches, when more reports match than did, and when the times have drifted."""
    if len(sample.found_s) < min(2 * timing.samples, ENOUGH_SAMPLES):
        return None
    refitted, usual = _fitted(link, sample, now_us + 1), _are_usual(link, timing, sample)
    improved = binomial_surprisal(int(usual.sum()), len(usual), timing.usual_share) > MISFIT
    drifted = np.abs(np.log(np.divide(refitted.usual_s or 1, timing.usual_s or 1))).max() > DRIFT
    return refitted if timing.samples < ENOUGH_SAMPLES or improved or drifted else None
