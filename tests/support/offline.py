"""Offline matching of reports that are already in memory."""

from functools import cache
from types import SimpleNamespace

from resight.appearance.gallery import LoadedReport
from resight.links.scoring import score_report
from resight.offline.replay import Replay


def replay_reports(site, reports, versions):
    gallery = {report.id: LoadedReport(report) for report in reports}

    @cache
    def pair_of(link, later, earlier_id):
        return score_report(link, versions[link.key], later, [gallery[earlier_id]])[0]

    def pairs_of(link, later, candidates):
        return [pair_of(link, later, earlier.id) for earlier in candidates]

    return Replay(site, versions, reports, pairs_of)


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
