"""A whole survey: detecting the vehicles in each recording, and then matching them."""

import logging
from dataclasses import replace
from pathlib import Path

from resight.common.progress import Progress, prefixed
from resight.common.reports import Report
from resight.offline.cache import ReportCache
from resight.offline.detecting import detect_all
from resight.offline.replay import Replay
from resight.offline.scoring import SurveyScores
from resight.offline.survey import RecordedSite, Survey
from resight.site import Site

log = logging.getLogger(__name__)


def match_site(
    recorded: RecordedSite,
    cache: ReportCache,
    progress: Progress,
    processes: int | None = None,
    models_folder: Path | None = None,
) -> Survey:
    """Run a survey, by default on all cores.

    Given a `models_folder`, each link also trains itself. A better model is saved there, and used.
    """
    recorded.log_warnings()
    reports, faults = detect_all(recorded.segments, cache, progress, processes)
    reports.sort(key=lambda report: (report.time_us, report.id))
    survey = _match(recorded, reports, cache, progress, processes)
    if models_folder:
        from resight.offline.learning import learn_models  # its libraries are slow to import

        learned = learn_models(recorded, survey, cache, models_folder, progress, processes)
        if learned:
            retrained = replace(recorded, versions=recorded.versions | learned)
            survey = _match(retrained, reports, cache, prefixed("Again", progress), processes)
    _log_windows(recorded.site, survey)
    return replace(survey, faults=faults)


def _match(
    recorded: RecordedSite,
    reports: list[Report],
    cache: ReportCache,
    progress: Progress,
    processes: int | None,
) -> Survey:
    scores = SurveyScores(recorded.segments, recorded.versions, cache)
    scores.score_ahead(recorded.site.links, progress, processes)
    replay = Replay(recorded.site, recorded.versions, reports, scores.pairs)
    return Survey(reports, replay.decisions(), replay.histories)


def _log_windows(site: Site, survey: Survey) -> None:
    for link in site.links:
        window = survey.histories[link.key].timings[-1]
        if survey.histories[link.key].has_stopped:
            log.warning(
                "Link %r to %r found no shared traffic in its window, so it stopped matching", *link.key
            )
        elif not window.trusted:
            log.warning(
                "Link %r to %r found too little shared traffic, so only very close likenesses match",
                *link.key,
            )
        elif not link.travel_time_s and window.usual_s:
            log.info("Link %r to %r usually takes %.3g to %.3g s", *link.key, *window.usual_s)
