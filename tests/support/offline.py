"""Offline matching of reports that are already in memory."""

from types import SimpleNamespace

from resight.appearance.gallery import LoadedReport
from resight.offline.pair_cache import PairCache
from resight.offline.replay import Replay


def replay_reports(site, reports, versions):
    gallery = {report.id: LoadedReport(report) for report in reports}
    return Replay(site, versions, reports, PairCache(lambda report: gallery[report.id]))


def match_reports(site, reports, versions):
    """The decision for each report, by id."""
    return replay_reports(site, reports, versions).decisions()


def segment_of(camera, reports):
    """A stand-in for a segment of video in which these reports were detected."""
    return SimpleNamespace(
        camera=SimpleNamespace(id=camera), from_us=0, until_us=2**62, length_us=lambda *_: 1, reports=reports
    )


def cache_of_segments():
    """A stand-in for the report cache, for the segments of `segment_of`."""
    return SimpleNamespace(load=lambda segment: segment.reports)
