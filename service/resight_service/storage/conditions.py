"""Each link's condition: whether its traffic is normal, slow or no longer matching."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

import redis

from resight.common.reports import Pass
from resight.common.spans import Span
from resight.site.link import LinkKey
from resight_service.storage.client import Client, Transaction, pipeline_of
from resight_service.storage.connection import ask_each
from resight_service.storage.events import Events
from resight_service.storage.keys import Keys
from resight_service.storage.passes import parse_passes
from resight_service.storage.records import Assessment, LinkStateChanged
from resight_service.telemetry.clock import wall_time_us


class LinkTrip(NamedTuple):
    """One match on a link, with the ids of its two reports."""

    earlier: str
    later: str
    arrived_us: int
    travel_s: float


class Conditions:
    """The store of each link's latest assessment, which also reads the traffic to assess."""

    def __init__(self, client: Client, keys: Keys, events: Events) -> None:
        self._client = client
        self._keys = keys
        self._events = events

    def get(self, links: Iterable[LinkKey]) -> dict[LinkKey, Assessment]:
        stored = ask_each(
            self._client, links, lambda pipeline, link: pipeline.get(self._keys.assessment(link))
        )
        return {link: Assessment.model_validate_json(content or "{}") for link, content in stored.items()}

    def put(self, link: LinkKey, before: Assessment, steps: Sequence[Assessment]) -> None:
        """Store the last step, with an event for each change, unless another matcher has got there first."""
        with self._client.pipeline() as pipeline, suppress(redis.WatchError):
            pipeline.watch(self._keys.assessment(link))
            if self.get([link])[link] != before:
                return
            pipeline.multi()
            pipeline.set(self._keys.assessment(link), steps[-1].model_dump_json())
            for previous, step in pairwise([before, *steps]):
                if step.announced != previous.announced:
                    change = LinkStateChanged(
                        link=link,
                        assessment=step,
                        previous_state=previous.announced,
                        wall_time_us=wall_time_us(),
                    )
                    self._events.publish(Transaction(pipeline), change)
            pipeline.execute()

    def rewind(self, transaction: Transaction, link: LinkKey, time_us: int) -> None:
        """Have the link assessed again from a time, if it has gone beyond that."""
        last = self.get([link])[link]
        if last.time_us > time_us:
            rewound = last.model_copy(update={"time_us": time_us})
            pipeline_of(transaction).set(self._keys.assessment(link), rewound.model_dump_json())

    def trips(self, link: LinkKey, span: Span) -> list[LinkTrip]:
        """Return the link's trips that arrived in the span, in order."""
        trips = []
        for member, arrived_us in self._client.zrangebyscore(self._keys.trips(link), *span, withscores=True):
            later_id, earlier_id, travel_s = json.loads(member)
            trips.append(
                LinkTrip(earlier=earlier_id, later=later_id, arrived_us=int(arrived_us), travel_s=travel_s)
            )
        return trips

    def last_trips_us(self, links: Iterable[LinkKey]) -> dict[LinkKey, int]:
        """Return when each link's newest trip arrived, or 0 if it has none."""
        newest = ask_each(
            self._client,
            links,
            lambda pipeline, link: pipeline.zrange(self._keys.trips(link), -1, -1, withscores=True),
        )
        return {link: int(trips[0][1]) if trips else 0 for link, trips in newest.items()}

    def passes(self, camera: str, span: Span) -> list[Pass]:
        """Return the camera's reports in the span, in order."""
        return parse_passes(camera, self._client.zrangebyscore(self._keys.passes(camera), *span))
