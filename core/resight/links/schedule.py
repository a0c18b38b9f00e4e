"""When a link makes its checks: at fixed camera times, so that the pace of arrival makes no difference."""

import zlib

from resight.common.times import HOUR_US
from resight.links.history import History
from resight.site import Link

READY_INTERVAL_US = 60_000_000
UNREADY_INTERVAL_US = 5_000_000  # while a link is learning or degraded
NEW_INTERVAL_US = 1_000_000  # until its first estimates, without which it cannot see a mask

# A link estimates its profiles and its calibration when it has seen so many reports, and then at each step.
EARLY_ESTIMATES = (8, 16, 32, 64)
CALIBRATION_STEP = 128
PROFILE_STEP = 384  # light changes more slowly than traffic, and measuring it costs more
# Its steps fall between the calibration's, as a report that had to wait for both would be late.
PROFILE_HEAD_START = CALIBRATION_STEP // 2
# On a quiet road those steps take too long, so it makes both each hour instead, given so many new reports.
MIN_HOURLY_REPORTS = 32
ALL_STEPS_UNTIL = 256  # reports; a link that has seen fewer takes its steps on a quiet road too


def horizon_us(link: Link, first_camera_us: int, second_camera_us: int, lateness_s: float) -> int:
    """How far a live link can be checked, given the times up to which its two cameras are decided.

    The link waits for its first camera, whose reports are the candidates, unless that camera is late.
    """
    candidates_complete_us = first_camera_us + link.bound_us[0]
    given_up_waiting_us = second_camera_us - round(lateness_s * 1e6)
    return min(second_camera_us, max(candidates_complete_us, given_up_waiting_us))


def last_check_us(history: History, time_us: int) -> int:
    """The last time of a check that is not after `time_us`."""
    return time_us - time_us % _interval_us(history)


def next_check_us(history: History, time_us: int) -> int:
    """The first time of a check that is not before `time_us`."""
    return time_us + -time_us % _interval_us(history)


def is_due(history: History, checked_us: int, until_us: int) -> bool:
    """Whether a link that is checked up to one time has a check to make by another."""
    return not history.is_frozen and last_check_us(history, until_us) > checked_us


def estimates_made(seen: int, step: int, head_start: int) -> int:
    """How many estimates a link has been due to make, by the time that it has seen so many reports."""
    return sum(seen >= count for count in EARLY_ESTIMATES) + (seen + head_start) // step


def hour_start_us(link: Link, time_us: int) -> int:
    """The start of the link's present hour. Hours are staggered, so that links do not all work at once."""
    stagger_us = zlib.crc32(repr(link.key).encode()) % HOUR_US
    return time_us - (time_us - stagger_us) % HOUR_US


def _interval_us(history: History) -> int:
    is_new = not history.calibrations[-1].reports and history.profiles[-1].seen < EARLY_ESTIMATES[1]
    if is_new and not history.calibrations[-1].is_fixed:
        return NEW_INTERVAL_US
    is_settled = history.timings[-1].state == "ready" or history.has_stopped
    return READY_INTERVAL_US if is_settled else UNREADY_INTERVAL_US
