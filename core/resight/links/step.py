"""Deciding a fixed set of reports in one go, as the service would."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import lru_cache

from resight.appearance.cascade.identifier import Identifier
from resight.appearance.scorer import encode_later, identify, score_candidates
from resight.association.claims import MAX_CANDIDATES, Pair
from resight.association.link_version import LinkVersion
from resight.common.reports import Report
from resight.site import Link

KEPT_REPORTS = 2048  # whose identifiers are at hand


def score_link(
    link: Link, earlier: Sequence[Report], later: Sequence[Report], rules: LinkVersion
) -> Iterator[Pair]:
    """Every pair that the link's cameras, directions and bound allow."""
    upstream, downstream = (
        sorted((one for one in reports if one.camera == camera), key=lambda one: (one.time_us, one.id))
        for reports, camera in zip((earlier, later), link.key, strict=True)
    )
    times_us, (shortest_us, longest_us) = [report.time_us for report in upstream], link.bound_us

    @lru_cache(KEPT_REPORTS)
    def identifiers(report: Report) -> list[Identifier]:
        return [identify(crop, rules.model) for crop in report.crops]

    for second in downstream:
        start = bisect_left(times_us, second.time_us - longest_us)
        within = upstream[start : bisect_right(times_us, second.time_us - shortest_us)][-MAX_CANDIDATES:]
        if within := [first for first in within if link.admits(first.heading_deg, second.heading_deg)]:
            built, crops = list(map(identifiers, within)), [first.crops for first in within]
            verdicts = score_candidates(
                rules, built, crops, second.crops, encode_later(second.crops, rules.model)
            )
            for first, verdict in zip(within, verdicts, strict=True):
                scored = first.time_us, second.time_us, verdict.score, verdict.cohort_score
                yield Pair(first.id, second.id, link.key, *scored, model=rules.model.id)
