"""Offline matching of reports that are already in memory."""

from functools import cache

from resight.appearance.gallery import LoadedReport
from resight.links.step import score_report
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
