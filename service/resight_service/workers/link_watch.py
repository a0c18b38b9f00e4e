"""Noticing when a link turns slow or stops matching, by camera time."""

from collections.abc import Iterable

from resight.directions import heads
from resight.site import Link
from resight.traffic.conditions import RECENT_US, STEP_US, assess
from resight_service.storage import Store
from resight_service.storage.records import Assessment, Record

MAX_STEPS = 30  # at once; a longer silence is skipped


def watch_links(store: Store, decided: Iterable[Record]) -> None:
    """A link is judged as far as both its cameras have come, unless the first is too late to wait for."""
    cameras, lateness_us = {record.camera for record in decided}, round(store.site.lateness_s * 1e6)
    links = [link for link in store.site.links if not cameras.isdisjoint(link.key)]
    reached_us = store.ledger.reached_us(camera for link in links for camera in link.key)
    for link, before in zip(
        links, store.traffic.assessments(link.key for link in links).values(), strict=True
    ):
        first_us, last_us = (reached_us[camera] for camera in link.key)
        until_us = min(last_us, max(first_us + link.window_us[0], last_us - lateness_us)) // STEP_US * STEP_US
        if until_us > before.time_us:
            store.traffic.put_assessments(link.key, before, _steps(store, link, before, until_us))


def _steps(store: Store, link: Link, last: Assessment, until_us: int) -> list[Assessment]:
    first_us, steps = max(last.time_us, until_us - MAX_STEPS * STEP_US) + STEP_US, []
    trips, passes = store.traffic.recent(link.key, (first_us - RECENT_US, until_us))
    for end_us in range(first_us, until_us + 1, STEP_US):
        travel_s = [seconds for time_us, seconds in trips if end_us - RECENT_US <= time_us < end_us]
        headings = (heading for time_us, heading in passes if end_us - RECENT_US <= time_us < end_us)
        condition = assess(
            link, last.condition, travel_s, sum(heads(one, link.to_direction) for one in headings)
        )
        announced = last.announced if condition.state == "unknown" else condition.state
        steps.append(last := Assessment(time_us=end_us, condition=condition, announced=announced))
    return steps
