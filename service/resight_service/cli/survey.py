"""The command that matches recordings, with no Redis."""

import csv
import logging
from collections import Counter
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from resight.common.errors import InputError
from resight.common.progress import prefixed
from resight_service.cli.console import output_file, progress_bars
from resight_service.cli.options import Config, OutCsv

if TYPE_CHECKING:
    from resight.offline.run import Survey
    from resight.site import Site

log = logging.getLogger(__name__)

COLUMNS = (
    "id",
    "camera",
    "time",
    "x",
    "y",
    "status",
    "matched_report",
    "probability",
    "travel_time_s",
    "direction",
)
CACHE_NAME = "resight-cache"


def match(
    config: Config,
    out: OutCsv,
    tables: Annotated[
        Path | None,
        Option(
            metavar="DIR", help="Also write travel times, origins and destinations, volumes and journeys."
        ),
    ] = None,
    interval_s: Annotated[int | None, Option(help="Of those tables; otherwise 300.")] = None,
    time_zone: Annotated[
        str | None, Option(metavar="NAME", help="Of those tables; otherwise the site's, or UTC.")
    ] = None,
    cache_dir: Annotated[
        Path | None,
        Option(metavar="DIR", help=f"Where detections are kept; otherwise {CACHE_NAME} beside the CSV."),
    ] = None,
    ai_city: Annotated[
        Path | None,
        Option(metavar="FILE", help="Also write the journeys of cameras with 'tracks' in AI City form."),
    ] = None,
    learn: Annotated[
        Path | None,
        Option(
            metavar="DIR",
            help="Let each link teach itself a model, use it if it is better, and save it here.",
        ),
    ] = None,
) -> None:
    """Match the vehicles in a site's recordings, and write a row for each report."""
    from resight.analytics.periods import check_interval
    from resight.detection.playback import Recording
    from resight.links.versions import load_versions
    from resight.offline.ai_city import ai_city_lines, check_exportable
    from resight.offline.cache import ReportCache
    from resight.offline.run import run_survey
    from resight.site import read_site
    from resight.site.table import known_time_zone

    site = read_site(config)
    rules, recordings = (
        load_versions(site),
        [Recording(camera) for camera in site.cameras_of_kind("recording")],
    )
    if not recordings:
        raise InputError(f"{config}: no camera has files as its 'source', so there is nothing to match")
    zone = known_time_zone(time_zone or site.time_zone or "UTC")
    if interval_s is not None:
        check_interval(interval_s)
    if ai_city:
        check_exportable(recordings)
    for camera in site.cameras_of_kind("stream"):
        log.warning("Camera %r is live, and is left out; 'resight serve' watches streams", camera.id)
    for recording in recordings:
        recording.log_warnings()
    with output_file(out) as draft, output_file(ai_city) if ai_city else nullcontext() as journeys:
        beside = (
            Path() if draft == out else out.parent
        )  # a device, such as /dev/stdout, has nothing beside it
        with progress_bars() as progress:
            cache = ReportCache(cache_dir or beside / CACHE_NAME)
            survey = run_survey(site, recordings, rules, cache, progress)
            if learn:
                from resight.offline.learning import learn_models

                if learned := learn_models(site, recordings, rules, survey, cache, learn, progress):
                    survey = run_survey(site, recordings, rules | learned, cache, prefixed("Again", progress))
        _log_windows(site, survey)
        _write_rows(survey, draft)
        if journeys:
            journeys.write_text("".join(ai_city_lines(survey, recordings)))
    if tables:
        from resight.offline.tables import write_tables

        try:
            tables.mkdir(parents=True, exist_ok=True)
            write_tables(site, recordings, survey, tables, interval_s, zone)
        except OSError as error:
            raise InputError(f"cannot write tables to {tables}: {error.strerror}") from error
    counts = Counter(decision.status for decision in survey.decisions.values())
    print(
        f"{len(survey.reports)} reports, {counts['matched']} matched, {counts['ambiguous']} ambiguous: {out}"
    )


def _log_windows(site: "Site", survey: "Survey") -> None:
    for link in site.links:
        timing = survey.histories[link.key].timings[-1]
        if not timing.trusted:
            log.warning(
                "Link %r to %r found too little shared traffic, so only very close likenesses match",
                *link.key,
            )
        elif not link.travel_time_s and timing.usual_s:
            log.info("Link %r to %r usually takes %.3g to %.3g s", *link.key, *timing.usual_s)


def _write_rows(survey: "Survey", path: Path) -> None:
    from resight.analytics.export.tables import spreadsheet_text
    from resight.common.directions import nearest_direction
    from resight.common.times import to_rfc3339

    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(COLUMNS)
        for report in survey.reports:
            decision = survey.decisions[report.id]
            seen = (report.id, report.camera, to_rfc3339(report.time_us), *(report.centre or (None, None)))
            decided = (decision.status, decision.matched_report, decision.probability, decision.travel_time_s)
            row = (*seen, *decided, nearest_direction(report.heading_deg))
            writer.writerow(spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in row)
