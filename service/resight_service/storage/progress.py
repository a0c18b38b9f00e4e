"""How much work waits in Redis, and how far each link has got."""

from collections.abc import Sequence
from typing import NamedTuple

from resight.site.link import LinkKey
from resight_service.storage.client import Client
from resight_service.storage.keys import Keys, link_member


class Waiting(NamedTuple):
    """The lengths of the queues."""

    to_build: int
    to_match: int
    dead_letters: int
    deletions: int


class LinkTimes(NamedTuple):
    """The camera times up to which a link's two cameras are decided, and its window is checked."""

    from_camera_us: int
    to_camera_us: int
    checked_us: int


class ProgressReader:
    """A reader of several stores' counters, which takes one round trip for each question."""

    def __init__(self, client: Client, keys: Keys) -> None:
        self._client = client
        self._keys = keys

    def waiting(self) -> Waiting:
        """Read the queues in the order that work flows through them."""
        pipeline = self._client.pipeline(transaction=False)
        pipeline.xlen(self._keys.to_build)
        pipeline.xlen(self._keys.to_match)
        pipeline.xlen(self._keys.deferred)
        pipeline.xlen(self._keys.dead_letters)
        pipeline.scard(self._keys.erasing)
        pipeline.zcard(self._keys.erasing_cameras)
        pipeline.scard(self._keys.erased)
        pipeline.scard(self._keys.tainted_segments)
        pipeline.hlen(self._keys.history_deletions)
        to_build, to_match, deferred, dead_letters, *deletions = pipeline.execute()
        return Waiting(
            to_build=to_build,
            to_match=to_match + deferred,
            dead_letters=dead_letters,
            deletions=sum(deletions),
        )

    def link_times(self, links: Sequence[LinkKey]) -> tuple[dict[LinkKey, LinkTimes], int]:
        """Return each link's times, and how many reports wait to be decided again, which is read last."""
        if not links:
            return {}, 0
        cameras = [camera for link in links for camera in link]
        pipeline = self._client.pipeline(transaction=False)
        pipeline.zmscore(self._keys.decided_until, cameras)
        pipeline.zmscore(self._keys.checked_until, [link_member(link) for link in links])
        pipeline.xlen(self._keys.to_revisit)
        decided, checked, revisits = pipeline.execute()

        decided_us = {camera: int(time_us or 0) for camera, time_us in zip(cameras, decided, strict=True)}
        times = {}
        for link, checked_us in zip(links, checked, strict=True):
            from_camera, to_camera = link
            times[link] = LinkTimes(decided_us[from_camera], decided_us[to_camera], int(checked_us or 0))
        return times, revisits
