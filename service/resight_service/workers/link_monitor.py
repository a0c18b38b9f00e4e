"""Following links by camera time: what they learn, and whether they turn slow or stop matching."""

import logging
import statistics

from resight.analytics.collapse import Matched
from resight.analytics.conditions import RECENT_US, STEP_US, assess, without_recent_figures
from resight.analytics.network import bridged_cameras
from resight.common.spans import Span, covered_us
from resight.links.checks import check_link
from resight.links.history import History
from resight.links.schedule import is_due
from resight.site import Link
from resight_service.operations.backlog import Position, ended_cameras, link_positions
from resight_service.storage import Store
from resight_service.storage.records import Assessment
from resight_service.telemetry.clock import wall_time_us

log = logging.getLogger(__name__)

MAX_ASSESSMENTS = 30  # of one link at once; a longer silence is skipped


def monitor_links(store: Store, links: list[Link]) -> None:
    """Bring each link's learning and condition up to its horizon.

    Both rest on decisions, so nothing is done while any report waits to be decided again.
    """
    ended = ended_cameras(store.site, store.cameras, store.progress)
    positions, waiting_revisits = link_positions(store.progress, links, store.site.lateness_s, ended)
    if waiting_revisits:
        return
    assessments = store.conditions.get(positions)
    for link in links:
        position = positions[link.key]
        if _make_checks(store, link, position):
            assess_conditions(store, link, position.horizon_us, assessments[link.key])


def assess_conditions(store: Store, link: Link, horizon_us: int, last: Assessment) -> None:
    """Bring a link's condition from its last assessment up to a camera time."""
    until_us = horizon_us // STEP_US * STEP_US
    if until_us > last.time_us and not _has_doubted_clock(store, link):
        store.conditions.put(link.key, last, _assess_until(store, link, last, until_us))


def _has_doubted_clock(store: Store, link: Link) -> bool:
    """Whether a verdict on a clock is near. The link waits for it, or a wrong clock could read as a jam."""
    clocks = store.clocks.get(link.key).values()
    return any(clock.needs_sweep or clock.doubted_until_us > wall_time_us() for clock in clocks)


def _make_checks(store: Store, link: Link, position: Position) -> bool:
    """Make the link's checks that are due. The result says whether it has reached its horizon."""
    checked_us = position.checked_us
    versions = store.links.link_versions()
    while is_due(versions.histories[link.key], checked_us, position.horizon_us):
        history = versions.histories[link.key]
        timeline = versions.timelines[link.key]
        check = check_link(link, history, timeline, checked_us, position.horizon_us, store.link_data)
        is_last = not is_due(history, check.checked_us, position.horizon_us)
        # Each write waits for the disk, and a check that changes nothing can safely be made twice.
        needs_storing = is_last or check.history is not history
        if needs_storing and not store.links.put_check(link, history, check):
            return False
        _log_changes(link, history, check.history)
        if check.revisit_us is not None:
            return False
        if check.history is not history:
            versions = store.links.link_versions()
        checked_us = check.checked_us
    return True


def _log_changes(link: Link, before: History, after: History) -> None:
    window = after.timings[-1]
    if window.state != before.timings[-1].state:
        log.info(
            "Link %r to %r is %s, with a window of %g to %g s", *link.key, window.state, *window.window_s
        )
    if after.has_stopped and not before.has_stopped:
        log.warning(
            "Link %r to %r has no shared traffic in its window, so it has stopped matching", *link.key
        )
    elif before.has_stopped and not after.has_stopped:
        log.info("Link %r to %r has shared traffic again", *link.key)


def _assess_until(store: Store, link: Link, last: Assessment, until_us: int) -> list[Assessment]:
    """The link's condition at each step after the last assessment."""
    first_us = max(last.time_us, until_us - MAX_ASSESSMENTS * STEP_US) + STEP_US
    traffic = _Traffic(store, link, (first_us - RECENT_US, until_us), last.condition.usual_s or 0)
    is_bridge = bool(bridged_cameras(store.site, link))
    mistimed = store.cameras.mistimed(link.key, since_us=first_us - RECENT_US - link.bound_us[1])
    assessments = []
    for end_us in range(first_us, until_us + 1, STEP_US):
        recent = (end_us - RECENT_US, end_us)
        travel_s = traffic.travel_times_s(recent)
        condition = assess(
            link, last.condition, travel_s, traffic.arrivals(recent), traffic.departures(recent), is_bridge
        )
        passing = (end_us - RECENT_US - round(1e6 * (last.condition.usual_s or 0)), end_us)
        if any(covered_us(spans, passing) for spans in mistimed.values()):
            condition = without_recent_figures(last.condition)
        announced = last.announced if condition.state in ("unknown", "bridge") else condition.state
        last = Assessment(time_us=end_us, condition=condition, announced=announced)
        assessments.append(last)
    return assessments


class _Traffic:
    """A link's trips that arrived in a span, and the reports at its two ends that could have made them."""

    def __init__(self, store: Store, link: Link, span: Span, usual_s: float) -> None:
        conditions = store.conditions
        self._usual_s = usual_s
        self._trips = conditions.trips(link.key, span)

        other_links = [other.key for other in store.site.links_to(link.to_camera) if other.key != link.key]
        by_other_links = {trip.later for other in other_links for trip in conditions.trips(other, span)}
        self._arrivals_us = [
            report.time_us
            for report in conditions.passes(link.to_camera, span)
            if link.end.admits(report) and report.id not in by_other_links
        ]

        start_us, end_us = span
        departed_from_us = start_us - round(1e6 * max([usual_s, *(trip.travel_s for trip in self._trips)]))
        sooner_trips = conditions.trips(link.key, (departed_from_us, start_us))
        self._matched_departures = {trip.earlier for trip in (*sooner_trips, *self._trips)}
        at_first_camera = conditions.passes(link.from_camera, (departed_from_us, end_us))
        self._departures = [report for report in at_first_camera if link.start.admits(report)]

    def travel_times_s(self, span: Span) -> list[float]:
        start_us, end_us = span
        return [trip.travel_s for trip in self._trips if start_us <= trip.arrived_us < end_us]

    def arrivals(self, span: Span) -> int:
        """Count the reports at the last camera, without those that another link has matched."""
        start_us, end_us = span
        return sum(start_us <= time_us < end_us for time_us in self._arrivals_us)

    def departures(self, span: Span) -> Matched:
        """Count the reports at the first camera whose vehicles were due to arrive in the span."""
        start_us, end_us = span
        travel_us = 1e6 * statistics.median(self.travel_times_s(span) or [self._usual_s])
        due = [report.id for report in self._departures if start_us <= report.time_us + travel_us < end_us]
        return Matched(matched=len(self._matched_departures.intersection(due)), reports=len(due))
