"""Following links by camera time: their windows, and whether they turn slow or stop matching."""

import logging
from functools import partial

from resight.analytics.conditions import RECENT_US, STEP_US, assess
from resight.common.directions import heads
from resight.links.following import STEP_US as FOLLOWING_STEP_US
from resight.links.following import WindowUpdate, advance, is_due
from resight.links.history import History
from resight.site import Link
from resight_service.storage import Store
from resight_service.storage.records import Assessment
from resight_service.storage.store import Position

log = logging.getLogger(__name__)

MAX_STEPS = 30  # at once; a longer silence is skipped


def watch_links(store: Store, links: list[Link]) -> None:
    """It waits while reports are being decided again, as their decisions are what it goes by."""
    positions, revisits = store.positions(links)
    if revisits:
        return
    histories, assessments = store.links.link_versions().histories, store.history.assessments(positions)
    for link in links:
        position, before = positions[link.key], assessments[link.key]
        until_us = position.horizon_us // STEP_US * STEP_US
        if _follow(store, link, histories[link.key], position) and until_us > before.time_us:
            store.history.put_assessments(link.key, before, _steps(store, link, before, until_us))


def _follow(store: Store, link: Link, history: History, position: Position) -> bool:
    """True if it has got as far as the horizon."""
    horizon_us, looked_us = position
    while is_due(history, looked_us, horizon_us):
        next_us = store.history.next_time_us(link.to_camera, looked_us) or horizon_us
        until_us = min(horizon_us, next_us + 2 * FOLLOWING_STEP_US)
        step = advance(link, history, until_us, partial(store.history.sample, link, until_us))
        if not store.links.put_window_update(link, history, step):
            return False
        _log_change(link, history, step)
        if step.revisit_us is not None:
            return False
        history, looked_us = step.history, step.looked_us
    return True


def _log_change(link: Link, before: History, step: WindowUpdate) -> None:
    if (timing := step.history.timings[-1]).state != before.timings[-1].state:
        log.info(
            "Link %r to %r is %s, with a window of %g to %g s", *link.key, timing.state, *timing.window_s
        )


def _steps(store: Store, link: Link, last: Assessment, until_us: int) -> list[Assessment]:
    first_us, steps = max(last.time_us, until_us - MAX_STEPS * STEP_US) + STEP_US, []
    trips, passes = store.history.recent(link.key, (first_us - RECENT_US, until_us))
    for end_us in range(first_us, until_us + 1, STEP_US):
        travel_s = [seconds for time_us, seconds in trips if end_us - RECENT_US <= time_us < end_us]
        headings = (heading for time_us, heading in passes if end_us - RECENT_US <= time_us < end_us)
        condition = assess(
            link, last.condition, travel_s, sum(heads(one, link.to_direction) for one in headings)
        )
        announced = last.announced if condition.state == "unknown" else condition.state
        steps.append(last := Assessment(time_us=end_us, condition=condition, announced=announced))
    return steps
