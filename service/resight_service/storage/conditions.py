"""Each link's condition: whether its traffic is normal, slow or no longer matching."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import pairwise

import redis

from resight.common.spans import Span
from resight.site.link import LinkKey
from resight_service.storage.client import Client, Transaction
from resight_service.storage.connection import ask_each
from resight_service.storage.events import Events
from resight_service.storage.keys import Keys, parse_members
from resight_service.storage.records import Assessment, LinkStateChanged
from resight_service.telemetry.clock import wall_time_us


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

    def traffic(
        self, link: LinkKey, span: Span
    ) -> tuple[list[tuple[int, float]], list[tuple[int, float | None]]]:
        """Return the link's trips (arrival, travel time), and its last camera's reports (time, heading)."""
        _, to_camera = link
        pipeline = self._client.pipeline()
        pipeline.zrangebyscore(self._keys.trips(link), *span, withscores=True)
        pipeline.zrangebyscore(self._keys.passes(to_camera), *span)
        trips, passes = pipeline.execute()

        travel_times = []
        for member, time_us in trips:
            _later, _earlier, travel_time_s = json.loads(member)
            travel_times.append((int(time_us), travel_time_s))
        headings = [(time_us, heading_deg) for time_us, _, heading_deg in parse_members(passes)]
        return travel_times, headings
