"""Offline matching of reports that are already in memory."""

from types import SimpleNamespace

from resight.appearance.gallery import LoadedReport
from resight.association.assignment import UNMATCHED
from resight.association.revision import decide
from resight.links.candidates import candidates_among, reports_of_camera
from resight.links.scoring import score_report
from resight.offline.pair_cache import PairCache
from resight.offline.replay import Replay


def replay_reports(site, reports, versions):
    gallery = {report.id: LoadedReport(report) for report in reports}
    return Replay(site, versions, reports, PairCache(lambda report: gallery[report.id]))


def match_reports(site, reports, versions):
    """The decision for each report, by id."""
    return replay_reports(site, reports, versions).decisions()


def match_under_history(site, reports, timelines):
    """The decision for each report, by id, under what the links are known to have learned."""
    gallery = {report.id: LoadedReport(report) for report in reports}
    pairs = []
    for link in site.links:
        upstream = reports_of_camera(link.from_camera, reports)
        for later in reports_of_camera(link.to_camera, reports):
            version = timelines[link.key].at(later.time_us)
            candidates = candidates_among(upstream, link, version, later)
            pairs += score_report(link, version, later, [gallery[earlier.id] for earlier in candidates])
    decisions = decide(pairs, timelines)
    return {report.id: decisions.get(report.id, UNMATCHED) for report in reports}


def segment_of(camera, reports):
    """A stand-in for a segment of video in which these reports were detected."""
    return SimpleNamespace(
        camera=SimpleNamespace(id=camera), from_us=0, until_us=2**62, length_us=lambda *_: 1, reports=reports
    )


def cache_of_segments():
    """A stand-in for the report cache, for the segments of `segment_of`."""
    return SimpleNamespace(load=lambda segment: segment.reports)
