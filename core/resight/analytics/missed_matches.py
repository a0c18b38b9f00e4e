"""Working back from the pieces that misses break journeys into, to the journeys.

A camera sees a vehicle with one chance, and each link matches two sightings with a chance of its own. Given
those, the pieces are a linear function of the true journeys, which non-negative least squares inverts.

A broken trip looks just like one vehicle leaving and another joining. So the chances are those that explain
the pieces by the fewest kinds of journey. A link's ambiguous reports limit how much it can be said to miss.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize, nnls

from resight.analytics.network import bridged_cameras
from resight.common.arrays import Floats
from resight.site import Site
from resight.site.link import LinkKey

MAX_PATHS = 100  # the commonest are corrected, and the rest stand as they were seen
MAX_STEPS = 12
MIN_JOURNEYS = 30  # of two reports or more, to estimate anything from
MIN_DETECTION_RATE = 0.7
MISSES_PER_DOUBT = (2.5, 5)  # missed matches for each ambiguous report: a first guess, and the most
SILENT_MISSES = 0.05  # of a link's matches, with no ambiguous report to show for them
SPARSITY_PENALTY = 3  # in chi-squared: what each further kind of journey must earn. Raising it corrects more.
MAX_FITS = 600

Path = tuple[str, ...]


class Mended(NamedTuple):
    paths: list[Path]
    raw: Floats  # the vehicles on each path, if nothing were missed
    flows: Floats
    errors: Floats  # the standard error of each flow, from counting alone
    detection_rate: float | None = None
    match_recall: float | None = None  # over all links


def correct_flows(
    site: Site, seen: Mapping[Path, int], ambiguous: Mapping[LinkKey, int], match_recall: float | None = None
) -> Mended:
    bridges = {link.key: via for link in site.links if (via := bridged_cameras(site, link))}
    whole, matched = Counter[Path](), Counter[LinkKey]()
    for path, count in seen.items():
        whole[_filled_in(path, bridges)] += count
        matched.update(dict.fromkeys(pairwise(_filled_in(path, bridges)), count))
    paths = sorted(whole, key=lambda path: (len(path) > MAX_STEPS, -whole[path], path))
    raw = np.array([whole[path] for path in paths], float)
    modelled = [path for path in paths[:MAX_PATHS] if len(path) <= MAX_STEPS]
    if not modelled or sum(count for path, count in seen.items() if len(path) > 1) < MIN_JOURNEYS:
        return Mended(paths, raw, raw, np.sqrt(raw))

    def credible(link: LinkKey, per_doubt: float, silent: float) -> float:
        return match_recall or 1 / (1 + silent + per_doubt * ambiguous.get(link, 0) / matched[link])

    model = _Breakage(
        modelled, seen, bridges, {link: credible(link, MISSES_PER_DOUBT[0], 0) for link in matched}
    )
    adjusted = () if match_recall else sorted({step for path in modelled for step in pairwise(path)})
    model.estimate({link: credible(link, MISSES_PER_DOUBT[1], SILENT_MISSES) for link in adjusted})
    flows, errors, matrix = raw.copy(), np.sqrt(raw), model.weighted_matrix()
    flows[: len(modelled)] = model.fit()[0]
    errors[: len(modelled)] = np.linalg.norm(np.linalg.pinv(matrix), axis=1)
    overall = matched.total() / sum(count / model.recalls[link] for link, count in matched.items())
    return Mended(paths, raw, flows, errors, round(model.detection_rate, 3), round(overall, 3))


class _Breakage:
    def __init__(
        self,
        paths: list[Path],
        seen: Mapping[Path, int],
        bridges: Mapping[LinkKey, Path],
        recalls: dict[LinkKey, float],
    ) -> None:
        self.detection_rate, self.recalls, self._paths = 1.0, recalls, paths
        self._jumps = [_jumps(path, bridges) for path in paths]
        possible = {piece for chances in self._chances() for piece in chances}
        rows = sorted(piece for piece in possible if piece not in seen or _filled_in(piece, bridges) in paths)
        self._rows = {piece: row for row, piece in enumerate(rows)}
        self._counts = np.array([seen.get(piece, 0) for piece in rows], float)
        self._weights = 1 / np.sqrt(self._counts + 1)

    def estimate(self, least_recalls: Mapping[LinkKey, float]) -> None:
        """Set the detection rate, and those links' recalls."""
        noise = np.sqrt(self._counts[[self._rows[path] for path in self._paths]] + 1)

        def cost(chances: Floats) -> float:
            self.detection_rate, *recalls = chances.tolist()
            self.recalls.update(zip(least_recalls, recalls, strict=True))
            flows, misfit = self.fit()
            return float(misfit + SPARSITY_PENALTY * np.log1p(flows / noise).sum())

        guess = [0.95, *(self.recalls[link] for link in least_recalls)]
        bounds = [(least, 1) for least in (MIN_DETECTION_RATE, *least_recalls.values())]
        cost(minimize(cost, guess, bounds=bounds, options={"maxfun": MAX_FITS, "eps": 1e-4, "ftol": 1e-5}).x)

    def fit(self) -> tuple[Floats, float]:
        flows, residual = nnls(
            self.weighted_matrix(), self._counts * self._weights, maxiter=50 * len(self._paths)
        )
        return flows, residual**2

    def weighted_matrix(self) -> Floats:
        matrix = np.zeros((len(self._rows), len(self._paths)))
        for column, chances in enumerate(self._chances()):
            for piece, chance in chances.items():
                if (row := self._rows.get(piece)) is not None:
                    matrix[row, column] = chance
        return np.asarray(matrix * self._weights[:, None])

    def _chances(self) -> list[dict[Path, float]]:
        return [
            _pieces(path, jumps, self.detection_rate, tuple(self.recalls[step] for step in pairwise(path)))
            for path, jumps in zip(self._paths, self._jumps, strict=True)
        ]


def _filled_in(path: Path, bridges: Mapping[LinkKey, Path]) -> Path:
    return (path[0], *(camera for step in pairwise(path) for camera in (*bridges.get(step, ()), step[1])))


def _jumps(path: Path, bridges: Mapping[LinkKey, Path]) -> tuple[tuple[int, int], ...]:
    """The places on a path that a bridging link joins."""
    spans = ((start, end) for start in range(len(path)) for end in range(start + 2, len(path)))
    return tuple(
        (start, end) for start, end in spans if bridges.get((path[start], path[end])) == path[start + 1 : end]
    )


@lru_cache(4 * MAX_PATHS)
def _pieces(
    path: Path, jumps: tuple[tuple[int, int], ...], detection: float, recalls: tuple[float, ...]
) -> dict[Path, float]:
    """How many of each piece one vehicle on the path leaves."""
    places = range(len(path))
    hops = {(at, at + 1): detection * recall for at, recall in enumerate(recalls)}
    for start, end in jumps:
        # A camera is passed over if it missed the vehicle, or if neither of its links matched.
        passed = (
            1 - detection + detection * (1 - recalls[at - 1]) * (1 - recalls[at])
            for at in places[start + 1 : end]
        )
        hops[start, end] = (
            math.prod(passed) * detection * math.prod(recalls[start:end]) ** (1 / (end - start))
        )
    entered, left = ([sum(hops[hop] for hop in hops if hop[side] == at) for at in places] for side in (1, 0))
    found: dict[Path, float] = defaultdict(float)
    growing: list[tuple[Path, int, float]] = [
        ((path[at],), at, detection * (1 - entered[at])) for at in places
    ]
    while growing:
        piece, at, chance = growing.pop()
        found[piece] += chance * (1 - left[at])
        growing += [
            ((*piece, path[end]), end, chance * hop) for (start, end), hop in hops.items() if start == at
        ]
    return found
