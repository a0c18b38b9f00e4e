"""A link's checks, at which it learns. Live and offline matching share them.

A check goes over the cameras' profiles, the calibration and the window, in that order. Each rests on the
scores or the decisions that the one before it gives, so a check that changes one is made again for the rest.
"""

from contextlib import suppress
from typing import NamedTuple

from resight.appearance.cameras import PROFILE_CROPS
from resight.association.link_version import Timeline
from resight.common.reports import Pass
from resight.common.times import HOUR_US
from resight.links import calibrating
from resight.links.data import LinkData, UnavailableError
from resight.links.following import next_window
from resight.links.history import History, WindowState
from resight.links.learned import Calibration, Estimate, Profiles
from resight.links.pair_table import PairTable
from resight.links.sample import REPORTS_TO_READ, Sample, take_sample
from resight.links.schedule import (
    ALL_STEPS_UNTIL,
    CALIBRATION_STEP,
    MIN_HOURLY_REPORTS,
    PROFILE_HEAD_START,
    PROFILE_STEP,
    estimates_made,
    hour_start_us,
    last_check_us,
    next_check_us,
)
from resight.site import Link
from resight.site.link_end import LinkEnd

REPORTS_PER_READ = 50  # whose pairs are read at once


class Check(NamedTuple):
    """The result of one check of a link."""

    history: History
    checked_us: int  # the camera time that the link is now checked up to
    revisit_us: int | None = None  # the reports from this time on must be decided again before the next check
    keeps_scores: bool = False  # whether their pairs' scores still hold


def check_link(
    link: Link, history: History, timeline: Timeline, checked_us: int, until_us: int, data: LinkData
) -> Check:
    """Make a link's next check, if that falls by `until_us`. A check with no new report is skipped.

    `timeline` is that of `history`. Call this again for as long as `schedule.is_due` says so.
    """
    next_report_us = data.next_report_us(link.to_camera, checked_us)
    if next_report_us is None or next_check_us(history, next_report_us) > until_us:
        return Check(history, last_check_us(history, until_us))
    now_us = next_check_us(history, next_report_us)

    if history.calibrations[-1].is_fixed:  # it is from format version 1
        return Check(history.learning_afresh(link, now_us + 1), checked_us, now_us + 1)

    new_reports = data.count(link.to_camera, checked_us + 1, now_us)
    hour_us = hour_start_us(link, now_us)
    had_reports = data.count(link.to_camera, hour_us, checked_us) > 0
    is_new_hour = not had_reports and data.count(link.to_camera, hour_us, now_us) > 0

    def seen_if_due(estimate: Estimate, step: int, head_start: int = 0) -> int:
        """How many reports the estimate could now rest on, or 0 if it is not yet time to make it again."""
        unseen = data.count(link.to_camera, estimate.fitted_us + 1, now_us)
        seen = estimate.seen + unseen
        seen_before = seen - min(new_reports, unseen)
        has_stepped = estimates_made(seen, step, head_start) > estimates_made(seen_before, step, head_start)
        has_hour_passed = is_new_hour and unseen >= MIN_HOURLY_REPORTS
        if not has_stepped and not has_hour_passed:
            return 0
        # Either the steps or the hours come more often, and then the others add nothing.
        is_busy = data.count(link.to_camera, now_us - HOUR_US, now_us) >= step
        if is_busy:
            return seen if has_stepped else 0
        return seen if has_hour_passed or seen_before < ALL_STEPS_UNTIL else 0

    is_made_again = history.calibrations[-1].fitted_us == now_us  # and so is past the profiles
    with suppress(UnavailableError):  # the estimates then stand until their next turn
        if not is_made_again and (
            seen := seen_if_due(history.profiles[-1], PROFILE_STEP, PROFILE_HEAD_START)
        ):
            profiles = _next_profiles(link, history.profiles[-1], timeline, now_us, seen, data)
            if profiles:
                return Check(history.with_profiles(profiles), checked_us, profiles.from_us)

        if seen := seen_if_due(history.calibrations[-1], CALIBRATION_STEP):
            calibration = _next_calibration(link, history.calibrations[-1], timeline, now_us, seen, data)
            if calibration:
                return Check(
                    history.with_calibration(calibration), checked_us, calibration.from_us, keeps_scores=True
                )

    if history.window_pinned:
        return Check(history, now_us)
    current = history.timings[-1]
    sample = _read_sample(link, current, now_us, data)
    window = next_window(link, current, sample, now_us, history.calibrations[-1].shared_traffic)
    if window is None:
        return Check(history, now_us)
    revisit_us = None if window.decides_as(current) else window.from_us
    return Check(history.with_window(window), now_us, revisit_us)


def _next_profiles(
    link: Link, current: Profiles, timeline: Timeline, now_us: int, seen: int, data: LinkData
) -> Profiles | None:
    """Measure each camera's newest crops. The result is None if they show nothing new."""
    shortest_us, _ = link.bound_us
    earlier = _newest(data, link.start, 0, now_us - shortest_us, PROFILE_CROPS)
    later = _newest(data, link.end, 0, now_us, PROFILE_CROPS)
    cameras = timeline.versions[-1].scorer.measure_cameras(
        earlier=data.best_crops([report.id for report in earlier]),
        later=data.best_crops([report.id for report in later]),
    )
    if cameras == current.cameras:
        return None

    # A first profile, or a new overlay, also holds for the crops that showed it.
    from_us = now_us + 1
    if calibrating.is_young(current, seen) and not _rests_on_enough(current):
        from_us = current.since_us
    elif later and cameras.overlays != current.cameras.overlays:
        from_us = max(later[0].time_us, current.since_us)
    return Profiles(from_us=from_us, since_us=current.since_us, fitted_us=now_us, seen=seen, cameras=cameras)


def _rests_on_enough(profiles: Profiles) -> bool:
    both = (profiles.cameras.earlier.bands, profiles.cameras.later.bands)
    return all(bands and 2 * bands.crops > PROFILE_CROPS + 1 for bands in both)


def _next_calibration(
    link: Link, current: Calibration, timeline: Timeline, now_us: int, seen: int, data: LinkData
) -> Calibration | None:
    later = _newest(data, link.end, current.since_us, now_us, calibrating.MAX_REPORTS)
    newest_first = [report.id for report in reversed(later)]
    scorer_id = timeline.versions[-1].scorer.id
    tables = [PairTable.of([])]
    for start in range(0, len(newest_first), REPORTS_PER_READ):
        if sum(table.size for table in tables) >= calibrating.MAX_PAIRS:
            break
        tables.append(data.pair_table(link, newest_first[start : start + REPORTS_PER_READ], scorer_id))
    return calibrating.next_calibration(current, PairTable.joined(tables), timeline, now_us, seen)


def _newest(data: LinkData, end: LinkEnd, since_us: int, until_us: int, most: int) -> list[Pass]:
    """A camera's newest reports that go the link's way, in time order."""
    passes = data.passes(end.camera, since_us, until_us, newest=end.reports_to_read(most))
    return end.admitted(passes)[-most:]


def _read_sample(link: Link, window: WindowState, until_us: int, data: LinkData) -> Sample:
    """A sample of the newest reports since the window took effect."""
    later = data.passes(link.to_camera, window.from_us, until_us, newest=REPORTS_TO_READ)
    since_us = later[0].time_us if later else until_us
    earlier = data.passes(link.from_camera, since_us - link.bound_us[1], until_us)
    best_candidates = data.best_candidates(link, since_us, until_us)

    arrivals = [(report.time_us, best_candidates.get(report.id)) for report in link.end.admitted(later)]
    departures_us = [report.time_us for report in link.start.admitted(earlier)]
    sample = take_sample(link, window.trusted, arrivals, departures_us)
    return sample._replace(is_whole=sample.is_whole and len(later) < REPORTS_TO_READ)
