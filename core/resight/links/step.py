"""The work of a link, which live and offline matching share."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from resight.appearance.cue import GalleryItem
from resight.appearance.gallery import LoadedReport
from resight.association.claims import Pair
from resight.association.link_version import LinkVersion
from resight.common.reports import Report
from resight.links.candidates import MAX_CANDIDATES, candidates_among, reports_of_camera
from resight.site import Link

KEPT_REPORTS = 2 * MAX_CANDIDATES  # whose templates `score_link` keeps at hand


def score_report(
    link: Link, version: LinkVersion, later: Report, gallery: Sequence[GalleryItem]
) -> list[Pair]:
    """Score a report against its candidates. A candidate on which every cue abstains gives no pair."""
    link_key = link.key
    scorer_id = version.scorer.id
    scores = version.scorer.score(later, gallery)
    return [
        Pair(
            earlier=item.report.id,
            later=later.id,
            link=link_key,
            earlier_time_us=item.report.time_us,
            later_time_us=later.time_us,
            score=score.score,
            cohort_score=score.cohort_score,
            model=scorer_id,
        )
        for item, score in zip(gallery, scores, strict=True)
        if score.parts
    ]


def score_link(
    link: Link, version: LinkVersion, earlier: Sequence[Report], later: Sequence[Report]
) -> Iterator[Pair]:
    """Score reports that are in memory, in time order. Reports of other cameras are passed over."""
    upstream = reports_of_camera(link.from_camera, earlier)
    gallery_item = lru_cache(KEPT_REPORTS)(LoadedReport)
    for report in reports_of_camera(link.to_camera, later):
        candidates = candidates_among(upstream, link, version, report)
        yield from score_report(link, version, report, [gallery_item(candidate) for candidate in candidates])
