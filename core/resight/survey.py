"""Deciding a fixed set of reports in one go, as the service would."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from resight.association.assignment import UNMATCHED, Decision
from resight.association.claims import Pair
from resight.association.revision import decide
from resight.association.rules import LinkKey, Rules
from resight.crops import decode_crop
from resight.identification.cascade import compare
from resight.identification.encoding import Encoding
from resight.identification.identifier import Identifier, build_identifier
from resight.identification.model import Model
from resight.progress import Progress, silent
from resight.reports import Report
from resight.site import Link, Site

KEPT_IDENTIFIERS = 4096


def match_reports(
    site: Site, reports: Sequence[Report], rules: Mapping[LinkKey, Rules], progress: Progress = silent
) -> dict[str, Decision]:
    """The decision for each report, by id."""
    in_order = sorted(reports, key=lambda report: report.time_us)
    pairs = (
        pair for link in site.links for pair in _score_link(link, in_order, rules[link.key].model, progress)
    )
    decisions = decide(pairs, rules)
    return {report.id: decisions.get(report.id, UNMATCHED) for report in reports}


def _score_link(link: Link, reports: list[Report], model: Model, progress: Progress) -> Iterator[Pair]:
    upstream, downstream = ([report for report in reports if report.camera == camera] for camera in link.key)
    times_us, (shortest_us, longest_us) = [report.time_us for report in upstream], link.window_us

    @lru_cache(KEPT_IDENTIFIERS)
    def identifier(report: Report) -> Identifier:
        return build_identifier(Encoding(decode_crop(report.crop)), model)

    for done, later in enumerate(downstream, 1):
        encoding = Encoding(decode_crop(later.crop))
        first = bisect_left(times_us, later.time_us - longest_us)
        for earlier in upstream[first : bisect_right(times_us, later.time_us - shortest_us)]:
            result = compare(identifier(earlier), encoding, model)
            yield Pair(
                earlier.id,
                later.id,
                link.key,
                earlier.time_us,
                later.time_us,
                result.score,
                result.cohort_score,
            )
        progress(f"Matching {link.from_camera} to {link.to_camera}", done / len(downstream))
