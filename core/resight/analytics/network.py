"""The site's links as roads."""

from collections import deque
from collections.abc import Sequence
from itertools import pairwise

from resight.common.errors import InputError
from resight.site import Link, Site


def route_links(site: Site, cameras: Sequence[str]) -> list[Link]:
    for ends in pairwise(cameras):
        if ends not in site.links_by_key:
            raise InputError(f"there is no link from {ends[0]!r} to {ends[1]!r}", "not_found")
    return [site.links_by_key[ends] for ends in pairwise(cameras)]


def bridged_cameras(site: Site, link: Link) -> tuple[str, ...]:
    """Those on the shortest other way between a link's ends, which a vehicle that it matches was missed by.

    A way that takes longer than the link allows, or is much longer, is another road and not this one.
    """
    ways = deque([step] for step in site.links_from(link.from_camera) if step is not link)
    reached = {link.from_camera}
    while ways and link.from_camera != link.to_camera:
        way = ways.popleft()
        here, lengths_m = way[-1].to_camera, [step.length_m or 0 for step in way]
        too_long = link.length_m and sum(lengths_m) > 1.2 * link.length_m
        if here in reached or too_long or sum(step.bound_us[0] for step in way) > link.bound_us[1]:
            continue
        if here == link.to_camera:
            return tuple(step.to_camera for step in way[:-1])
        reached.add(here)
        ways.extend([*way, step] for step in site.links_from(here))
    return ()
