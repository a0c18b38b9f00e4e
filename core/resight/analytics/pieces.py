"""How missed vehicles and missed matches break a journey into pieces.

A camera detects a vehicle with one probability, the detection rate. Each link matches two of a vehicle's
reports with a probability of its own, its recall. A piece is a run of reports that were matched together.
"""

import math
from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache
from itertools import pairwise

from resight.site.link import LinkKey

CameraPath = tuple[str, ...]  # the cameras of a journey or a piece, in order
Hop = tuple[int, int]  # two positions on a path that a link joins
Bridges = Mapping[LinkKey, CameraPath]  # for each bridging link, the cameras that it skips

CACHED_PATHS = 400  # an optimizer's step changes one link's recall, and most paths do not use that link


def with_bridged_cameras(path: CameraPath, bridges: Bridges) -> CameraPath:
    """Return the path with the cameras that its bridging links skipped put back in."""
    full_path = [path[0]]
    for earlier, later in pairwise(path):
        full_path.extend(bridges.get((earlier, later), ()))
        full_path.append(later)
    return tuple(full_path)


def bridging_hops(path: CameraPath, bridges: Bridges) -> tuple[Hop, ...]:
    """Return the pairs of positions on a path that a bridging link joins."""
    hops = []
    for start in range(len(path)):
        for end in range(start + 2, len(path)):
            if bridges.get((path[start], path[end])) == path[start + 1 : end]:
                hops.append((start, end))
    return tuple(hops)


@lru_cache(CACHED_PATHS)
def expected_pieces(
    path: CameraPath, bridging: tuple[Hop, ...], detection_rate: float, recalls: tuple[float, ...]
) -> dict[CameraPath, float]:
    """Return how many of each piece one vehicle on this path leaves, on average.

    `bridging` comes from `bridging_hops`, and `recalls` has the recall of each link along the path.
    """
    hops = _hop_probabilities(bridging, detection_rate, recalls).items()

    # The probabilities that a report at each position is matched to an earlier one, and to a later one.
    has_earlier = []
    has_later = []
    for position in range(len(path)):
        has_earlier.append(sum(probability for (_, end), probability in hops if end == position))
        has_later.append(sum(probability for (start, _), probability in hops if start == position))

    # A piece begins at a report with no earlier match, grows hop by hop, and ends at one with no later match.
    unfinished: list[tuple[CameraPath, int, float]] = [
        ((camera,), position, detection_rate * (1 - has_earlier[position]))
        for position, camera in enumerate(path)
    ]
    expected: dict[CameraPath, float] = defaultdict(float)
    while unfinished:
        piece, position, probability = unfinished.pop()
        expected[piece] += probability * (1 - has_later[position])
        for (start, end), hop_probability in hops:
            if start == position:
                unfinished.append(((*piece, path[end]), end, probability * hop_probability))
    return expected


def _hop_probabilities(
    bridging: tuple[Hop, ...], detection_rate: float, recalls: tuple[float, ...]
) -> dict[Hop, float]:
    """Return, for each hop, the probability that a report at its start is matched to one at its end."""
    probabilities = {(start, start + 1): detection_rate * recall for start, recall in enumerate(recalls)}
    for start, end in bridging:
        all_skipped = 1.0
        for position in range(start + 1, end):
            # A camera is skipped if it missed the vehicle, or if neither of its links matched.
            seen_but_unmatched = detection_rate * (1 - recalls[position - 1]) * (1 - recalls[position])
            all_skipped *= 1 - detection_rate + seen_but_unmatched
        # A bridging link's recall is taken to be the geometric mean of the links that it spans.
        bridge_recall = math.prod(recalls[start:end]) ** (1 / (end - start))
        probabilities[start, end] = all_skipped * detection_rate * bridge_recall
    return probabilities
