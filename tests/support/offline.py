"""Offline matching of reports that are already in memory."""

from resight.links.step import score_link
from resight.offline.replay import Replay


def match_reports(site, reports, rules):
    """The decision for each report, by id."""
    pairs = [pair for link in site.links for pair in score_link(link, rules[link.key], reports, reports)]
    return Replay(site.links, rules, reports, pairs).decisions()
