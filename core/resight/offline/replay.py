"""Following links through pairs that are all scored already, as the service does while they arrive."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from functools import partial

from resight.association.assignment import UNMATCHED, Decision
from resight.association.claims import Pair
from resight.association.link_version import LinkVersion, Timeline
from resight.association.revision import decide
from resight.common.directions import heads
from resight.common.reports import Report
from resight.links.following import UNREADY_STEP_US, advance, is_due
from resight.links.history import History, WindowState
from resight.links.sample import READ, BestCandidate, Sample, take_sample
from resight.site import Link
from resight.site.link import LinkKey

AHEAD_US = 600_000_000  # decided at a time


class Replay:
    """`pairs` must cover each link's whole bound. Reports need no crops."""

    def __init__(
        self,
        links: Sequence[Link],
        rules: Mapping[LinkKey, LinkVersion],
        reports: Sequence[Report],
        pairs: Sequence[Pair],
    ) -> None:
        self._links, self._rules = links, rules
        self._pairs = sorted(pairs, key=_later_time)
        self._reports = sorted(reports, key=_time)
        self._ends = {link.key: _ends(link, self._reports) for link in links}
        self.histories = {link.key: History.first(link, rules[link.key].scorer.id) for link in links}
        self._decided: dict[str, Decision] = {}
        self._decided_us = 0
        self._follow()

    def decisions(self) -> dict[str, Decision]:
        decisions = decide(self._pairs, self._timelines())
        return {report.id: decisions.get(report.id, UNMATCHED) for report in self._reports}

    def sample(self, link: Link, until_us: int, timing: WindowState) -> Sample:
        upstream_us, later = self._ends[link.key]
        end = bisect_right(later, until_us, key=_time)
        recent = later[max(end - READ, bisect_left(later, timing.from_us, key=_time)) : end]
        first = bisect_left(upstream_us, recent[0].time_us - link.bound_us[1]) if recent else 0
        arrivals = [(one.time_us, BestCandidate.of(self._decided.get(one.id, UNMATCHED))) for one in recent]
        return take_sample(
            link, timing.trusted, arrivals, upstream_us[first : bisect_right(upstream_us, until_us)]
        )

    def _follow(self) -> None:
        looked_us = dict.fromkeys(self.histories, 0)
        for now_us in sorted({-(-one.time_us // UNREADY_STEP_US) * UNREADY_STEP_US for one in self._reports}):
            for link in self._links:
                if is_due(self.histories[link.key], looked_us[link.key], now_us):
                    if self._decided_us < now_us:
                        self._decide(self._decided_us, now_us + AHEAD_US)
                    before = self.histories[link.key]
                    step = advance(link, before, now_us, partial(self.sample, link, now_us))
                    self.histories[link.key], looked_us[link.key] = step.history, step.looked_us
                    if step.revisit_us is not None:
                        self._decided_us = min(self._decided_us, step.revisit_us - 1)

    def _decide(self, after_us: int, until_us: int) -> None:
        """With the pairs before them that could be their rivals."""
        rivals_us = max(link.bound_us[1] for link in self._links)
        first, last = (
            bisect_right(self._pairs, at, key=_later_time) for at in (after_us - rivals_us, until_us)
        )
        decisions = decide(self._pairs[first:last], self._timelines())
        first, last = (bisect_right(self._reports, at, key=_time) for at in (after_us, until_us))
        self._decided |= {one.id: decisions.get(one.id, UNMATCHED) for one in self._reports[first:last]}
        self._decided_us = until_us

    def _timelines(self) -> dict[LinkKey, Timeline]:
        models = {rules.scorer.id: rules.scorer.model for rules in self._rules.values()}
        return {
            link: history.timeline(self._rules[link].scorer, models.__getitem__)
            for link, history in self.histories.items()
        }


def _ends(link: Link, reports: Sequence[Report]) -> tuple[list[int], list[Report]]:
    return (
        [
            r.time_us
            for r in reports
            if r.camera == link.from_camera and heads(r.heading_deg, link.from_direction)
        ],
        [r for r in reports if r.camera == link.to_camera and heads(r.heading_deg, link.to_direction)],
    )


def _time(report: Report) -> int:
    return report.time_us


def _later_time(pair: Pair) -> int:
    return pair.later_time_us
