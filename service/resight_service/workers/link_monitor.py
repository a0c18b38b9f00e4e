"""Following links by camera time: what they learn, and whether they turn slow or stop matching."""

import logging

from resight.analytics.conditions import RECENT_US, STEP_US, assess
from resight.common.directions import moves_towards
from resight.links.checks import check_link
from resight.links.history import History
from resight.links.schedule import is_due
from resight.site import Link
from resight_service.operations.backlog import Position, ended_cameras, link_positions
from resight_service.storage import Store
from resight_service.storage.records import Assessment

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
        if not _make_checks(store, link, position):
            continue
        last = assessments[link.key]
        until_us = position.horizon_us // STEP_US * STEP_US
        if until_us > last.time_us:
            store.conditions.put(link.key, last, _assess_until(store, link, last, until_us))


def _make_checks(store: Store, link: Link, position: Position) -> bool:
    """Make the link's checks that are due. The result says whether it has reached its horizon."""
    checked_us = position.checked_us
    versions = store.links.link_versions()
    while is_due(versions.histories[link.key], checked_us, position.horizon_us):
        history = versions.histories[link.key]
        timeline = versions.timelines[link.key]
        check = check_link(link, history, timeline, checked_us, position.horizon_us, store.link_data)
        if not store.links.put_check(link, history, check):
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
    trips, passes = store.conditions.traffic(link.key, (first_us - RECENT_US, until_us))
    arrivals_us = [
        time_us for time_us, heading_deg in passes if moves_towards(heading_deg, link.to_direction)
    ]
    assessments = []
    for end_us in range(first_us, until_us + 1, STEP_US):
        start_us = end_us - RECENT_US
        travel_times_s = [travel_s for time_us, travel_s in trips if start_us <= time_us < end_us]
        arrival_count = sum(start_us <= time_us < end_us for time_us in arrivals_us)
        condition = assess(link, last.condition, travel_times_s, arrival_count)
        announced = last.announced if condition.state == "unknown" else condition.state
        last = Assessment(time_us=end_us, condition=condition, announced=announced)
        assessments.append(last)
    return assessments
