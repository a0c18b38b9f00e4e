"""Estimating the true journeys from the pieces that misses break them into.

Given the detection rate and each link's recall, the counts of pieces are a linear function of the true
journeys (see `pieces.py`), which non-negative least squares inverts.

A broken trip looks just like one vehicle leaving and another joining. So the rates are estimated as those
that explain the pieces by the fewest kinds of journey. A link's number of ambiguous reports limits how many
matches it can be said to miss.
"""

from collections import Counter
from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize, nnls

from resight.analytics.network import bridged_cameras
from resight.analytics.pieces import Bridges, CameraPath, bridging_hops, expected_pieces, with_bridged_cameras
from resight.common.arrays import Floats
from resight.site import Site
from resight.site.link import LinkKey

MAX_PATHS = 100  # the commonest are corrected, and the rest stand as they were seen
MAX_PATH_CAMERAS = 12  # a longer path is not corrected
MIN_JOURNEYS = 30  # of two reports or more, to estimate anything from

INITIAL_DETECTION_RATE = 0.95
MIN_DETECTION_RATE = 0.7
# How many matches a link misses for each of its ambiguous reports.
INITIAL_MISSES_PER_AMBIGUOUS = 2.5
MAX_MISSES_PER_AMBIGUOUS = 5
MAX_SILENT_MISSES = 0.05  # further misses for each match, with no ambiguous report to show for them

SPARSITY_PENALTY = 3  # in chi-squared: what each further kind of journey must earn. Raising it corrects more.
MAX_FITS = 600
NNLS_ITERATIONS_PER_PATH = 50


class CorrectedFlows(NamedTuple):
    """The number of vehicles on each path, before and after allowing for misses."""

    paths: list[CameraPath]
    raw: Floats  # supposing that nothing was missed
    corrected: Floats
    standard_errors: Floats  # of the corrected numbers, from counting alone
    detection_rate: float | None = None  # None if there were too few journeys to correct
    match_recall: float | None = None  # over all links


def correct_flows(
    site: Site,
    piece_counts: Mapping[CameraPath, int],
    ambiguous_counts: Mapping[LinkKey, int],
    match_recall: float | None = None,
) -> CorrectedFlows:
    """Estimate how many vehicles took each path. A given `match_recall` is used for every link."""
    bridges = _find_bridges(site)
    path_counts, match_counts = _count_paths_and_matches(piece_counts, bridges)

    # The paths to correct sort first, so their results go in the first places of each array.
    paths = sorted(path_counts, key=lambda path: (len(path) > MAX_PATH_CAMERAS, -path_counts[path], path))
    fitted_paths = [path for path in paths[:MAX_PATHS] if len(path) <= MAX_PATH_CAMERAS]
    raw = np.array([path_counts[path] for path in paths], float)
    corrected = raw.copy()
    standard_errors = np.sqrt(raw)

    journeys = sum(count for piece, count in piece_counts.items() if len(piece) > 1)
    if not fitted_paths or journeys < MIN_JOURNEYS:
        return CorrectedFlows(paths=paths, raw=raw, corrected=corrected, standard_errors=standard_errors)

    initial_recalls = {}
    min_recalls = {}
    for link, matches in match_counts.items():
        ambiguous = ambiguous_counts.get(link, 0)
        initial_recalls[link] = match_recall or 1 / (1 + INITIAL_MISSES_PER_AMBIGUOUS * ambiguous / matches)
        min_recalls[link] = 1 / (1 + MAX_SILENT_MISSES + MAX_MISSES_PER_AMBIGUOUS * ambiguous / matches)

    model = _MissModel(fitted_paths, piece_counts, bridges, initial_recalls)
    links_to_estimate = [] if match_recall else _links_along(fitted_paths)
    model.estimate_rates({link: min_recalls[link] for link in links_to_estimate})
    fitted_flows, _ = model.fit_flows()
    corrected[: len(fitted_paths)] = fitted_flows
    standard_errors[: len(fitted_paths)] = model.standard_errors()

    possible_matches = sum(matches / model.recalls[link] for link, matches in match_counts.items())
    return CorrectedFlows(
        paths=paths,
        raw=raw,
        corrected=corrected,
        standard_errors=standard_errors,
        detection_rate=round(model.detection_rate, 3),
        match_recall=round(match_counts.total() / possible_matches, 3),
    )


def _find_bridges(site: Site) -> Bridges:
    bridges = {}
    for link in site.links:
        if cameras := bridged_cameras(site, link):
            bridges[link.key] = cameras
    return bridges


def _count_paths_and_matches(
    piece_counts: Mapping[CameraPath, int], bridges: Bridges
) -> tuple[Counter[CameraPath], Counter[LinkKey]]:
    """Count the pieces by path and by link, with each bridging link replaced by the links that it spans."""
    path_counts = Counter[CameraPath]()
    match_counts = Counter[LinkKey]()
    for piece, count in piece_counts.items():
        path = with_bridged_cameras(piece, bridges)
        path_counts[path] += count
        for link in dict.fromkeys(pairwise(path)):  # a link that a path repeats counts once
            match_counts[link] += count
    return path_counts, match_counts


def _links_along(paths: list[CameraPath]) -> list[LinkKey]:
    return sorted({link for path in paths for link in pairwise(path)})


class _MissModel:
    """A linear model of the counts of pieces, with a row for each piece and a column for each true path."""

    def __init__(
        self,
        paths: list[CameraPath],
        piece_counts: Mapping[CameraPath, int],
        bridges: Bridges,
        recalls: dict[LinkKey, float],
    ) -> None:
        self.detection_rate = 1.0
        self.recalls = recalls
        self._paths = paths
        self._bridging_hops = [bridging_hops(path, bridges) for path in paths]

        # A piece that was seen, but is too rare to be among the paths, is left out and stands as it is.
        possible_pieces = {piece for expected in self._expected_pieces() for piece in expected}
        pieces = sorted(
            piece
            for piece in possible_pieces
            if piece not in piece_counts or with_bridged_cameras(piece, bridges) in paths
        )
        self._rows = {piece: row for row, piece in enumerate(pieces)}
        self._counts = np.array([piece_counts.get(piece, 0) for piece in pieces], float)
        self._counting_errors = np.sqrt(self._counts + 1)
        self._weights = 1 / self._counting_errors

    def estimate_rates(self, min_recalls: Mapping[LinkKey, float]) -> None:
        """Set the detection rate, and the recalls of the given links, to those that fit best."""
        path_errors = self._counting_errors[[self._rows[path] for path in self._paths]]

        def set_rates(rates: Floats) -> None:
            self.detection_rate = rates[0].item()
            self.recalls.update(zip(min_recalls, rates[1:].tolist(), strict=True))

        def cost(rates: Floats) -> float:
            set_rates(rates)
            flows, chi_squared = self.fit_flows()
            kinds_of_journey = np.log1p(flows / path_errors).sum()  # a smooth count of the paths in use
            return float(chi_squared + SPARSITY_PENALTY * kinds_of_journey)

        initial_rates = [INITIAL_DETECTION_RATE, *(self.recalls[link] for link in min_recalls)]
        bounds = [(lowest, 1) for lowest in (MIN_DETECTION_RATE, *min_recalls.values())]
        options = {"maxfun": MAX_FITS, "eps": 1e-4, "ftol": 1e-5}
        best = minimize(cost, initial_rates, bounds=bounds, options=options)
        set_rates(best.x)

    def fit_flows(self) -> tuple[Floats, float]:
        """Return the vehicles on each path at the present rates, and the chi-squared of that fit."""
        max_iterations = NNLS_ITERATIONS_PER_PATH * len(self._paths)
        flows, residual = nnls(self._weighted_matrix(), self._counts * self._weights, maxiter=max_iterations)
        return flows, residual**2

    def standard_errors(self) -> Floats:
        return np.asarray(np.linalg.norm(np.linalg.pinv(self._weighted_matrix()), axis=1))

    def _weighted_matrix(self) -> Floats:
        matrix = np.zeros((len(self._rows), len(self._paths)))
        for column, expected in enumerate(self._expected_pieces()):
            for piece, count in expected.items():
                row = self._rows.get(piece)
                if row is not None:
                    matrix[row, column] = count
        return np.asarray(matrix * self._weights[:, None])

    def _expected_pieces(self) -> list[dict[CameraPath, float]]:
        """Return the pieces that one vehicle on each path leaves, at the present rates."""
        expected = []
        for path, hops in zip(self._paths, self._bridging_hops, strict=True):
            recalls = tuple(self.recalls[link] for link in pairwise(path))
            expected.append(expected_pieces(path, hops, self.detection_rate, recalls))
        return expected
