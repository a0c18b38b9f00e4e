"""Drawing a random sample of a link's decisions for a person to judge, and counting their verdicts.

Every item asks the same question: which of these earlier reports, if any, shows this vehicle? Matches and
unmatched reports are mixed, and candidates stand in time order, so the judge is not told the decision.
"""

from collections.abc import Iterable, Mapping, Sequence
from random import Random
from typing import Literal, NamedTuple, Protocol

from pydantic import BaseModel, ConfigDict

from resight.analytics.accuracy import LinkAccuracy
from resight.association.assignment import Decision
from resight.association.claims import Pair
from resight.association.link_version import LinkVersion, Timeline
from resight.common.errors import InputError
from resight.common.reports import Report
from resight.common.spans import Span
from resight.site import Link
from resight.site.link import LinkKey

DEFAULT_ITEMS = 50  # of each kind
MAX_ITEMS = 500  # likewise
DEFAULT_CANDIDATES = 9  # one for each digit key
MAX_CANDIDATES = 30

Verdict = Literal["same", "none", "unsure"]


class SampleSize(NamedTuple):
    """How many items of each kind to draw, and how many candidates each shows."""

    matches: int = DEFAULT_ITEMS
    unmatched: int = DEFAULT_ITEMS
    candidates: int = DEFAULT_CANDIDATES


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True)


class ShownCandidate(_Stored):
    """An earlier report that an item offers."""

    report: str
    travel_time_s: float


class Item(_Stored):
    """One later report to judge, with the matcher's answer and the judge's. Candidates count from 1."""

    report: str
    candidates: tuple[ShownCandidate, ...]
    matched_candidate: int | None  # the matcher's answer, which the judge must not see
    verdict: Verdict | None = None
    same_candidate: int | None = None
    revision: int = 0  # the number of verdicts that it has had

    @property
    def reports(self) -> list[str]:
        """The ids of its later report and then of its candidates."""
        return [self.report, *(candidate.report for candidate in self.candidates)]

    @property
    def confirmed_pair(self) -> tuple[str, str] | None:
        """The earlier and the later report, if the judge found them to be of one vehicle."""
        if self.same_candidate is None:
            return None
        return self.candidates[self.same_candidate - 1].report, self.report

    def judged(self, verdict: Verdict, candidate: int | None) -> "Item":
        if (verdict == "same") != (candidate is not None):
            raise InputError("give a 'candidate' with the verdict 'same', and with no other")
        if candidate is not None and not 1 <= candidate <= len(self.candidates):
            raise InputError(f"there is no candidate {candidate}: this item has {len(self.candidates)}")
        changes = {"verdict": verdict, "same_candidate": candidate, "revision": self.revision + 1}
        return self.model_copy(update=changes)


class Population(_Stored):
    """What a sample was drawn from."""

    link: LinkKey
    period: Span
    matches: int
    unmatched: int


class CandidateSource(Protocol):
    """Where a draw gets one link's earlier reports, which need no crops, and their scores."""

    def earlier_reports(self, since_us: int, until_us: int) -> Sequence[Report]:
        """The reports of the link's first camera in a period, both ends included."""

    def pairs(self, later: Report, earlier: Sequence[Report]) -> Sequence[Pair]:
        """The scored pairs of a later report, which are those in the link's window."""


class Strata(NamedTuple):
    """The later reports that a link's sample can have, in its two kinds."""

    matches: list[Report]
    unmatched: list[Report]

    @classmethod
    def of(cls, link: Link, later: Iterable[Report], decisions: Mapping[str, Decision]) -> "Strata":
        """Divide reports of the link's last camera. Those that another link matched are in neither kind."""
        strata = cls(matches=[], unmatched=[])
        for report in later:
            decision = decisions[report.id]
            if decision.matched_camera == link.from_camera:
                strata.matches.append(report)
            elif decision.status in ("unmatched", "ambiguous") and link.end.admits(report):
                strata.unmatched.append(report)
        return strata

    def population(self, link: Link) -> Population | None:
        times_us = [report.time_us for report in self.matches + self.unmatched]
        if not times_us:
            return None
        period = min(times_us), max(times_us) + 1
        return Population(
            link=link.key, period=period, matches=len(self.matches), unmatched=len(self.unmatched)
        )


def draw_items(
    *,
    link: Link,
    timeline: Timeline,
    strata: Strata,
    decisions: Mapping[str, Decision],
    source: CandidateSource,
    size: SampleSize,
    random: Random,
) -> list[Item]:
    """Draw from both kinds, and mix the items. So the first few that are judged are a random sample too."""
    drawn = random.sample(strata.matches, min(size.matches, len(strata.matches)))
    drawn += random.sample(strata.unmatched, min(size.unmatched, len(strata.unmatched)))
    items = [
        _make_item(link, timeline.at(later.time_us), later, decisions[later.id], source, size.candidates)
        for later in sorted(drawn, key=lambda report: report.time_us)  # neighbours share their candidates
    ]
    random.shuffle(items)
    return items


def count_verdicts(population: Population, items: Sequence[Item | None]) -> LinkAccuracy:
    """Compare the judge's answers with the matcher's. An item that is None has been erased."""
    decided = [item for item in items if item and item.verdict in ("same", "none")]
    matches = [item for item in decided if item.matched_candidate]
    unmatched = [item for item in decided if not item.matched_candidate]
    return LinkAccuracy(
        link=population.link,
        period=population.period,
        matches=population.matches,
        unmatched=population.unmatched,
        judged_matches=len(matches),
        correct_matches=sum(item.same_candidate == item.matched_candidate for item in matches),
        mismatches=sum(item.same_candidate not in (None, item.matched_candidate) for item in matches),
        judged_unmatched=len(unmatched),
        missed=sum(item.verdict == "same" for item in unmatched),
        unsure=len(items) - len(decided),
    )


def _make_item(
    link: Link, version: LinkVersion, later: Report, decision: Decision, source: CandidateSource, most: int
) -> Item:
    shortest_us, longest_us = link.bound_us
    in_bound = source.earlier_reports(later.time_us - longest_us, later.time_us - shortest_us)
    earlier = [report for report in in_bound if link.start.admits(report)]
    travel_times_s = {report.id: (later.time_us - report.time_us) / 1e6 for report in earlier}
    ranked = _likeliest_first(version, travel_times_s, source.pairs(later, earlier))

    matched = decision.matched_report
    if matched and decision.travel_time_s:  # A review can make a match that lies outside the bound.
        travel_times_s.setdefault(matched, decision.travel_time_s)
        ranked = [matched, *(report_id for report_id in ranked if report_id != matched)]
    shown = sorted(ranked[:most], key=lambda report_id: (-travel_times_s[report_id], report_id))
    return Item(
        report=later.id,
        candidates=tuple(ShownCandidate(report=one, travel_time_s=travel_times_s[one]) for one in shown),
        matched_candidate=shown.index(matched) + 1 if matched else None,
    )


def _likeliest_first(
    version: LinkVersion, travel_times_s: Mapping[str, float], pairs: Iterable[Pair]
) -> list[str]:
    """Rank the scored candidates by their evidence, and then the rest by how near they are to the window."""
    evidence = {
        pair.earlier: version.scorer.weights.total(pair) + version.log_prior(pair.travel_time_s)
        for pair in pairs
        if pair.earlier in travel_times_s
    }
    shortest_s, longest_s = version.window_s

    def outside_window_s(report_id: str) -> float:
        return max(shortest_s - travel_times_s[report_id], travel_times_s[report_id] - longest_s)

    unscored = [report_id for report_id in travel_times_s if report_id not in evidence]
    return sorted(evidence, key=evidence.__getitem__, reverse=True) + sorted(unscored, key=outside_window_s)
