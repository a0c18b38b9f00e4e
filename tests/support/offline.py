"""Offline matching of reports that are already in memory."""

from resight.links.step import score_link
from resight.offline.replay import Replay


def replay_reports(site, reports, versions):
    pairs = [pair for link in site.links for pair in score_link(link, versions[link.key], reports, reports)]
    return Replay(site.links, versions, reports, pairs)


def match_reports(site, reports, versions):
    """The decision for each report, by id."""
    return replay_reports(site, reports, versions).decisions()
