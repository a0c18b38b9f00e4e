"""A survey's statistics, as the service would give them."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from resight.analytics.accuracy import LinkAccuracy
from resight.analytics.export import tables
from resight.analytics.export.plot import plot_travel_times
from resight.analytics.filters import Filter
from resight.analytics.movements import movements
from resight.analytics.observations import Observations
from resight.analytics.origin_destination import origin_destination
from resight.analytics.periods import usual_interval_s
from resight.analytics.routes import usual_routes
from resight.analytics.travel_times import travel_times
from resight.analytics.volumes import volumes
from resight.common.spans import Span, merge_spans, spans_without
from resight.detection.health.faults import unwatched_spans
from resight.offline.survey import RecordedSite, Survey
from resight.site.link import LinkKey


def survey_observations(
    recorded: RecordedSite, survey: Survey, chosen: Filter, accuracies: Mapping[LinkKey, LinkAccuracy]
) -> Observations:
    footage = {
        recording.camera.id: merge_spans(span for clip in recording.footage.clips for span in clip.spans)
        for recording in recorded.recordings
    }
    observations = Observations.from_reports(recorded.site, survey.reports, survey.decisions, footage)
    watched = {
        camera: spans_without(spans, unwatched_spans(survey.faults.get(camera, [])))
        for camera, spans in footage.items()
    }
    return replace(observations, watched=watched, filter=chosen, accuracies=accuracies)


def for_period(
    observations: Observations, since_us: int | None, until_us: int | None
) -> tuple[Observations, Span]:
    """Return the period between two bounds, by default the whole survey, and observations that cover it."""
    first_us, last_us = observations.span
    end_us = last_us if until_us is None else until_us
    start_us = min(first_us, end_us) if since_us is None else since_us
    end_us = max(start_us, end_us)
    # Nothing was recorded outside the survey, so the observations are complete there too.
    return replace(observations, span=(min(first_us, start_us), max(last_us, end_us))), (start_us, end_us)


def write_tables(observations: Observations, period: Span, folder: Path, interval_s: int | None) -> None:
    """Write the tables and the plot. There are movements only if a recorded camera has `lines`."""
    site = observations.site
    time_zone = observations.filter.time_zone
    parts = observations.filter.intervals(period, interval_s or usual_interval_s(period))
    cameras = [camera for camera in site.cameras if camera.id in observations.watched]
    route_times = [travel_times(observations, route, period, parts) for route in usual_routes(observations)]
    camera_volumes = [volumes(observations, camera.id, period, parts) for camera in cameras]
    junctions = [movements(observations, camera.id, period, parts) for camera in cameras if camera.lines]
    flows = origin_destination(observations, period, parts)

    rows_by_table = {
        "travel-times": tables.travel_time_rows(route_times, route_times),
        "origin-destination": tables.origin_destination_rows(flows, [flows]),
        "origin-destination-intervals": tables.origin_destination_rows(flows, flows.intervals),
        "volumes": tables.volume_rows(camera_volumes, camera_volumes),
        "journeys": tables.journey_rows(observations, observations.selected_journeys(period)),
    }
    if junctions:
        rows_by_table["movements"] = tables.movement_rows(junctions, junctions)
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in rows_by_table.items():
        (folder / f"{name}.csv").write_bytes(tables.to_csv(rows, time_zone))
    if route_times and parts:
        plot_travel_times(route_times, time_zone, folder / "travel-times.png")
