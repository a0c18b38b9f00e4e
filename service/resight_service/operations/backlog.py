"""How much work the service has left, and how far each link's window may be checked."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from resight.links.schedule import READY_INTERVAL_US, horizon_us, is_due
from resight.site import Link, Site
from resight.site.link import LinkKey
from resight_service.storage.cameras import Cameras
from resight_service.storage.links import Links
from resight_service.storage.progress import ProgressReader
from resight_service.telemetry.clock import wall_time_us


class Backlog(NamedTuple):
    """The work that is waiting, by kind."""

    to_play: int
    to_build: int
    to_match: int
    links_to_follow: int
    deletions: int
    dead_letters: int

    @property
    def total(self) -> int:
        """The work that will be done unasked. Dead letters wait for a person."""
        return self.to_play + self.to_build + self.to_match + self.links_to_follow + self.deletions


class Position(NamedTuple):
    """How far a link may be checked and how far it has been, in camera time."""

    horizon_us: int  # as far as both its cameras are decided, unless the first is too late to wait for
    checked_us: int


def read_backlog(site: Site, cameras: Cameras, links: Links, progress: ProgressReader) -> Backlog:
    """Count the waiting work in the order that it flows, so that none slips past and leaves a false zero."""
    recordings = cameras.health(camera.id for camera in site.cameras_of_kind("recording"))
    to_play = sum(health.state not in ("finished", "failed") for health in recordings.values())
    waiting = progress.waiting()
    ended = ended_cameras(site, cameras, progress)

    histories = links.link_versions().histories
    positions, revisits = link_positions(progress, site.links, site.lateness_s, ended)
    links_due = sum(
        is_due(histories[link], position.checked_us, position.horizon_us)
        for link, position in positions.items()
    )
    if links.link_versions().histories != histories:  # a new version may have queued reports since we looked
        links_due += 1

    return Backlog(
        to_play=to_play,
        to_build=waiting.to_build,
        to_match=waiting.to_match + revisits,
        links_to_follow=links_due,
        deletions=waiting.deletions,
        dead_letters=waiting.dead_letters,
    )


def ended_cameras(site: Site, cameras: Cameras, progress: ProgressReader) -> set[str]:
    """Return the cameras whose recordings have been played to their end, once all reports are decided."""
    recordings = site.cameras_of_kind("recording")
    if not recordings:
        return set()
    healths = cameras.health(camera.id for camera in recordings)
    waiting = progress.waiting()
    if waiting.to_build or waiting.to_match:
        return set()
    return {camera for camera, health in healths.items() if health.state == "finished"}


def link_positions(
    progress: ProgressReader, links: Sequence[Link], lateness_s: float, ended: Collection[str] = ()
) -> tuple[dict[LinkKey, Position], int]:
    """Return each link's position, and how many reports wait to be decided again."""
    times_by_link, revisits = progress.link_times([link.key for link in links])
    now_us = wall_time_us()
    positions = {}
    for link in links:
        times = times_by_link[link.key]
        link_horizon_us = horizon_us(link, times.from_camera_us, times.to_camera_us, lateness_s)
        if link.from_camera in ended and link.to_camera in ended:
            # Nothing more will come, so the link makes its last checks, as it does in `resight match`.
            link_horizon_us = times.to_camera_us + -times.to_camera_us % READY_INTERVAL_US
        # No further than now, as all the cameras' clocks may be ahead and then be put right.
        positions[link.key] = Position(min(link_horizon_us, now_us), times.checked_us)
    return positions, revisits
