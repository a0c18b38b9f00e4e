"""Estimating the true journeys from the pieces that missed matches break them into.

A broken journey looks just like one vehicle leaving the road and another joining it. The counts alone
cannot tell the two apart, so only a link whose misses have been measured is corrected.

Each link has a *factor*: its true trips for each match. If links miss independently, the journeys that
contain a path number the pieces that contain it, times the factors along it. The journeys that are exactly
that path follow by inclusion and exclusion: take away those that began sooner or went further.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

from resight.analytics.accuracy import Estimate
from resight.analytics.journeys import CameraPath
from resight.site.link import LinkKey

MAX_PATH_CAMERAS = 12  # a longer piece stands as it was matched
STANDARD_ERRORS = 1.96  # of the number of misses, which varies by chance even if their rate is known

Ends = tuple[str, ...]  # the first and last camera of a path, or its only camera
Factors = Mapping[LinkKey, float]


def ends_of(path: CameraPath) -> Ends:
    return path if len(path) == 1 else (path[0], path[-1])


def correct_flows(
    piece_counts: Mapping[CameraPath, int],
    measured: Mapping[LinkKey, Estimate],
    bridged_routes: Mapping[LinkKey, CameraPath],
) -> dict[Ends, Estimate]:
    """Estimate the true number of journeys between each pair of ends that a measured link bears on.

    `measured` has those links' factors. Each range holds the matched count. It allows for the error of the
    measurements, for chance, and for any number of misses on the links that are not measured.
    """
    pieces = _Pieces(piece_counts, bridged_routes)
    factors = {link: pieces.possible_factor(link, measured.get(link)) for link in pieces.links}
    likeliest = {link: factor.value for link, factor in factors.items()}
    flows, variances = pieces.flows(likeliest)

    # The squared distances to each end of a range, from each source of error, add up.
    below = defaultdict(float, {ends: STANDARD_ERRORS**2 * variance for ends, variance in variances.items()})
    above = below.copy()
    for link, factor in factors.items():
        for extreme in {factor.low, factor.high} - {factor.value}:
            for ends, change in pieces.changes(likeliest, link, extreme).items():
                (below if change < 0 else above)[ends] += change**2

    estimates = {}
    corrected_ends = pieces.ends_affected_by(measured.keys() & factors.keys())
    for ends, value in pieces.within_reports(flows, corrected_ends).items():
        count = pieces.counts_by_ends[ends]
        most = min(pieces.reports[camera] for camera in ends)
        low = max(0, flows[ends] - math.sqrt(below[ends]))
        high = min(most, flows[ends] + math.sqrt(above[ends]))
        estimates[ends] = Estimate(value=value, low=min(low, value, count), high=max(high, value, count))
    return estimates


class _Flows(NamedTuple):
    """The estimated journeys between each pair of ends, and the variance that chance gives each."""

    journeys: defaultdict[Ends, float]
    variances: defaultdict[Ends, float]


class _Pieces:
    """The journeys as they were matched, and the true ones that they imply at given factors."""

    def __init__(
        self, counts: Mapping[CameraPath, int], bridged_routes: Mapping[LinkKey, CameraPath]
    ) -> None:
        self._counts = counts
        self._bridged_routes = bridged_routes
        self.counts_by_ends = Counter[Ends]()
        self.reports = Counter[str]()
        self._beginning = Counter[str]()
        self._ending = Counter[str]()
        self._matches = Counter[LinkKey]()
        self._paths_by_link: dict[LinkKey, list[CameraPath]] = defaultdict(list)
        for path, count in counts.items():
            self.counts_by_ends[ends_of(path)] += count
            self._beginning[path[0]] += count
            self._ending[path[-1]] += count
            for camera in path:
                self.reports[camera] += count
            for link in pairwise(path):
                self._matches[link] += count
                self._paths_by_link[link].append(path)
        self.links = sorted(self._matches.keys() - bridged_routes.keys())
        self._whole_route_counts = {
            bridge: self._containing(route) for bridge, route in bridged_routes.items()
        }

    def possible_factor(self, link: LinkKey, measured: Estimate | None) -> Estimate:
        """Limit a link's factor: each miss needs a piece that ends before it and one that begins after."""
        from_camera, to_camera = link
        # A bridge may have matched the earlier report instead.
        bridged = sum(
            self._matches[bridge] for bridge, route in self._bridged_routes.items() if route[:2] == link
        )
        highest = (
            1 + min(self._ending[from_camera] + bridged, self._beginning[to_camera]) / self._matches[link]
        )
        if measured is None:
            return Estimate(value=1, low=1, high=highest)
        return Estimate(*(min(factor, highest) for factor in measured))

    def flows(self, factors: Factors) -> _Flows:
        factors = self._with_bridges(factors)
        flows = _Flows(defaultdict(float), defaultdict(float))
        for path, count in self._counts.items():
            for ends, weight in _weights(path, factors).items():
                flows.journeys[ends] += count * weight
                flows.variances[ends] += count * abs(weight * (weight - 1))
        return flows

    def changes(self, factors: Factors, link: LinkKey, new_factor: float) -> dict[Ends, float]:
        """Return how the flows change if one link has another factor."""
        before = self._with_bridges(factors)
        after = self._with_bridges({**factors, link: new_factor})
        changed_links = [other for other in before if before[other] != after[other]]
        changes: dict[Ends, float] = defaultdict(float)
        for path in dict.fromkeys(path for other in changed_links for path in self._paths_by_link[other]):
            for sign, path_factors in ((-1, before), (1, after)):
                for ends, weight in _weights(path, path_factors).items():
                    changes[ends] += sign * self._counts[path] * weight
        return changes

    def ends_affected_by(self, links: set[LinkKey]) -> set[Ends]:
        """Return the ends whose flows depend on the misses of any of these links."""
        affected: set[Ends] = set()
        for link in links:
            affected.update(ends for ends, change in self.changes(self._no_misses, link, 2).items() if change)
        return affected

    def within_reports(self, flows: Mapping[Ends, float], corrected: set[Ends]) -> dict[Ends, float]:
        """Return the corrected flows, scaled down where more would begin or end at a camera than it saw."""
        positive = {ends: max(0, flows[ends]) for ends in sorted(corrected)}
        room = self.reports.copy()
        for ends, count in self.counts_by_ends.items():
            if ends not in corrected:
                for camera in ends:
                    room[camera] -= count
        needed: dict[str, float] = defaultdict(float)
        for ends, flow in positive.items():
            for camera in ends:
                needed[camera] += flow
        return {
            ends: flow and flow * min(1, *(room[camera] / needed[camera] for camera in ends))
            for ends, flow in positive.items()
        }

    @property
    def _no_misses(self) -> Factors:
        return dict.fromkeys(self.links, 1)

    def _with_bridges(self, factors: Factors) -> Factors:
        """Add the factors of the bridging links.

        A bridge also matches a vehicle that was seen on the way, if the route's first and last links both
        missed it. The last link's factor leaves that miss out, as the report has a match. So such vehicles
        are moved from the bridge to the last link.
        """
        with_bridges = dict(factors)
        for bridge, route in self._bridged_routes.items():
            if not self._matches[bridge]:
                continue
            with_bridges[bridge] = 1
            last_link = (route[-2], route[-1])
            if not self._whole_route_counts[bridge] or last_link not in factors:
                continue
            first, *between, last = (factors.get(link, 1) for link in pairwise(route))
            missed_on_first = self._whole_route_counts[bridge] * math.prod(between) * max(0, first - 1)
            # The share of the last link's misses that the bridge takes, if it matches as well as they do.
            taken = missed_on_first / self._matches[last_link] / math.sqrt(max(1, first * last))
            moved = float(self._matches[bridge])
            if taken < 1:
                moved = min(moved, self._matches[last_link] * max(0, last - 1) * taken / (1 - taken))
            with_bridges[bridge] = 1 - moved / self._matches[bridge]
            with_bridges[last_link] += moved / self._matches[last_link]
        return with_bridges

    def _containing(self, route: CameraPath) -> int:
        """Count the times that a piece passes along the whole of a route."""
        return sum(
            self._counts[path]
            for path in set(self._paths_by_link[route[0], route[1]])
            for start in range(len(path))
            if path[start : start + len(route)] == route
        )


def _weights(path: CameraPath, factors: Factors) -> dict[Ends, float]:
    """Return what one piece adds to the number of true journeys between each pair of its cameras."""
    if len(path) > MAX_PATH_CAMERAS:
        return {ends_of(path): 1}
    along = [factors[link] for link in pairwise(path)]
    weights: dict[Ends, float] = defaultdict(float)
    for start in range(len(path)):
        weight = 1 - along[start - 1] if start else 1
        for end in range(start, len(path)):
            next_factor = along[end] if end < len(along) else 0
            weights[ends_of(path[start : end + 1])] += weight * (1 - next_factor)
            weight *= next_factor
    return weights
