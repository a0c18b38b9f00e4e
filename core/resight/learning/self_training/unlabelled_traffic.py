"""Which of two cameras' reports may be one vehicle's trip, judged by their times alone."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple, Self

import numpy as np

from resight.imaging.overlay import Overlay
from resight.learning.self_training.unlabelled_reports import UnlabelledReport

MAX_CANDIDATES = 200  # of one report: those with the shortest travel times
MIN_LATER_REPORTS = 60  # one pass matches at least this many, even if that exceeds its budget of pairs

# A search window is narrowed only if there are enough matches to go by, and many candidates to be rid of.
MIN_MATCHES_TO_NARROW = 10
MIN_CANDIDATES_TO_NARROW = 30  # for each report, on average

# The narrowed window is centred on the densest half of the matches' travel times. It reaches this many widths
# of that half to each side, and no less than the minimum.
NARROWED_REACH = 2.5
MIN_NARROWED_REACH_S = 5.0


class CandidatePair(NamedTuple):
    """Two reports that may be of one vehicle."""

    earlier: UnlabelledReport
    later: UnlabelledReport

    @property
    def travel_time_s(self) -> float:
        return self.later.time_s - self.earlier.time_s


@dataclass(frozen=True)
class UnlabelledTraffic:
    """The usable reports of a link's two cameras, with the travel times in which to look for their pairs."""

    earlier: Sequence[UnlabelledReport]  # in time order
    later: Sequence[UnlabelledReport]  # in time order
    link_window_s: tuple[float, float]
    search_window_s: tuple[float, float]  # the part of the link's window that is searched
    confirmed: Sequence[CandidatePair]  # by a person
    rejected: Collection[tuple[str, str]]  # the earlier and later ids of pairs that a person rejected

    def allows(self, pair: CandidatePair) -> bool:
        shortest_s, longest_s = self.search_window_s
        return shortest_s <= pair.travel_time_s <= longest_s

    def candidates(self, later: UnlabelledReport) -> list[CandidatePair]:
        """Return a later report's pairs with the earlier reports that it may continue."""
        shortest_s, longest_s = self.search_window_s
        in_window = _between(self.earlier, later.time_s - longest_s, later.time_s - shortest_s)
        return self._not_rejected([CandidatePair(earlier, later) for earlier in in_window[-MAX_CANDIDATES:]])

    def continuations(self, earlier: UnlabelledReport) -> list[CandidatePair]:
        """Return an earlier report's pairs with the later reports that may continue it."""
        shortest_s, longest_s = self.search_window_s
        in_window = _between(self.later, earlier.time_s + shortest_s, earlier.time_s + longest_s)
        return self._not_rejected([CandidatePair(earlier, later) for later in in_window[:MAX_CANDIDATES]])

    def latest_windows(self, pair_budget: int) -> list[list[CandidatePair]]:
        """Return the candidates of each of the newest later reports, in time order.

        It goes back until it has about `pair_budget` pairs in all, and skips reports with no candidates.
        """
        windows: list[list[CandidatePair]] = []
        pair_count = 0
        for later in reversed(self.later):
            if pair_count >= pair_budget and len(windows) >= MIN_LATER_REPORTS:
                break
            window = self.candidates(later)
            if window:
                windows.append(window)
                pair_count += len(window)
        return windows[::-1]

    def narrowed(self, matches: Sequence[CandidatePair]) -> Self:
        """Return the traffic with a crowded search window cut to where the matches' travel times gather.

        Wrong matches are spread over the whole window, so they cut little or nothing from it.
        """
        if len(matches) < MIN_MATCHES_TO_NARROW:
            return self
        unnarrowed = replace(self, search_window_s=self.link_window_s)
        mean_candidates = np.mean([len(unnarrowed.candidates(match.later)) for match in matches])
        if mean_candidates < MIN_CANDIDATES_TO_NARROW:
            return self
        low_s, high_s = _densest_half([match.travel_time_s for match in matches])
        centre_s = (low_s + high_s) / 2
        reach_s = max(NARROWED_REACH * (high_s - low_s), MIN_NARROWED_REACH_S)
        shortest_s, longest_s = self.link_window_s
        window_s = (max(centre_s - reach_s, shortest_s), min(centre_s + reach_s, longest_s))
        return replace(self, search_window_s=window_s)

    def with_overlays(self, earlier_overlay: Overlay | None, later_overlay: Overlay | None) -> Self:
        """Return the traffic with reports that remove their camera's overlay when they are decoded."""

        @cache  # Reports compare by identity, so a confirmed one must stay the same as in its camera's list.
        def with_overlay(report: UnlabelledReport, overlay: Overlay | None) -> UnlabelledReport:
            return replace(report, overlay=overlay)

        confirmed = [
            CandidatePair(with_overlay(earlier, earlier_overlay), with_overlay(later, later_overlay))
            for earlier, later in self.confirmed
        ]
        return replace(
            self,
            earlier=[with_overlay(report, earlier_overlay) for report in self.earlier],
            later=[with_overlay(report, later_overlay) for report in self.later],
            confirmed=confirmed,
        )

    def _not_rejected(self, pairs: list[CandidatePair]) -> list[CandidatePair]:
        return [pair for pair in pairs if (pair.earlier.report.id, pair.later.report.id) not in self.rejected]


def _densest_half(values: Sequence[float]) -> tuple[float, float]:
    """Return the ends of the shortest range that holds half of the values."""
    ordered = np.sort(values)
    half = len(ordered) // 2
    start = int((ordered[half:] - ordered[:-half]).argmin())
    return float(ordered[start]), float(ordered[start + half])


def _between(reports: Sequence[UnlabelledReport], start_s: float, end_s: float) -> Sequence[UnlabelledReport]:
    start = bisect_left(reports, start_s, key=lambda report: report.time_s)
    end = bisect_right(reports, end_s, key=lambda report: report.time_s)
    return reports[start:end]
