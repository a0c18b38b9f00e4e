"""Deciding a fixed set of reports in one go, as the service would."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from resight.association.assignment import UNMATCHED, Decision
from resight.association.claims import Pair
from resight.association.revision import decide
from resight.association.rules import LinkKey, Rules
from resight.crops import decode_crop
from resight.descriptors.link.weighing import with_keypoints
from resight.identification.encoding import Encoding
from resight.identification.identifier import Identifier, build_identifier
from resight.identification.views import compare_views
from resight.reports import Report
from resight.site import Link, Site

KEPT_REPORTS = 2048  # whose identifiers are at hand


def match_reports(
    site: Site, reports: Sequence[Report], rules: Mapping[LinkKey, Rules]
) -> dict[str, Decision]:
    """The decision for each report, by id."""
    pairs = (pair for link in site.links for pair in score_link(link, reports, reports, rules[link.key]))
    decisions = decide(pairs, rules)
    return {report.id: decisions.get(report.id, UNMATCHED) for report in reports}


def score_link(
    link: Link, earlier: Sequence[Report], later: Sequence[Report], rules: Rules
) -> Iterator[Pair]:
    """Every pair that the link's cameras, directions and window allow."""
    upstream, downstream = (
        sorted((report for report in reports if report.camera == camera), key=lambda report: report.time_us)
        for reports, camera in zip((earlier, later), link.key, strict=True)
    )
    times_us, (shortest_us, longest_us) = [report.time_us for report in upstream], link.window_us

    @lru_cache(KEPT_REPORTS)
    def identifiers(report: Report) -> list[Identifier]:
        return [build_identifier(Encoding(decode_crop(crop)), rules.model) for crop in report.crops]

    for second in downstream:
        encodings = [Encoding(decode_crop(crop)) for crop in second.crops]
        start = bisect_left(times_us, second.time_us - longest_us)
        for first in upstream[start : bisect_right(times_us, second.time_us - shortest_us)]:
            if link.admits(first.heading_deg, second.heading_deg):
                verdict = compare_views(identifiers(first), encodings, rules.model)
                verdict = with_keypoints(verdict, rules.descriptors, first.crops, second.crops)
                times = first.time_us, second.time_us
                yield Pair(first.id, second.id, link.key, *times, verdict.score, verdict.cohort_score)
