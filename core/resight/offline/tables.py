"""A survey's statistics, as the service would give them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from resight.analytics.export import tables
from resight.analytics.export.plot import plot_travel_times
from resight.analytics.observations import Observations, Pass
from resight.analytics.origin_destination import origin_destination
from resight.analytics.periods import intervals, usual_interval_s
from resight.analytics.travel_times import MIN_COUNT, travel_times
from resight.analytics.volumes import volumes
from resight.common.spans import merge_spans
from resight.offline.survey import RecordedSite, Survey

MAX_LONGER_ROUTES = 10


def write_tables(
    recorded: RecordedSite, survey: Survey, folder: Path, interval_s: int | None, time_zone: str
) -> None:
    """Write the four tables and the plot. Travel times cover the links and the commonest longer routes."""
    site = recorded.site
    watched = {
        recording.camera.id: merge_spans((clip.from_us, clip.until_us) for clip in recording.footage.clips)
        for recording in recorded.recordings
    }
    observations = Observations.from_reports(site, survey.reports, survey.decisions, watched)
    period = observations.span
    parts = intervals(period, interval_s or usual_interval_s(period), time_zone)
    journeys = observations.journeys(period)
    routes = [*site.links_by_key, *_commonest_longer_routes(journeys)]
    route_times = [travel_times(observations, route, period, parts) for route in routes]

    rows_by_table = {
        "travel-times": tables.travel_time_rows(route_times),
        "origin-destination": tables.origin_destination_rows(origin_destination(observations, period)),
        "volumes": tables.volume_rows(volumes(observations, camera, period, parts) for camera in watched),
        "journeys": tables.journey_rows(site, journeys),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in rows_by_table.items():
        (folder / f"{name}.csv").write_bytes(tables.to_csv(rows, time_zone))
    if route_times:
        plot_travel_times(route_times, time_zone, folder / "travel-times.png")


def _commonest_longer_routes(journeys: Iterable[Sequence[Pass]]) -> list[tuple[str, ...]]:
    """The routes past three cameras or more that have enough journeys for a travel time."""
    counts = Counter(tuple(step.camera for step in journey) for journey in journeys if len(journey) > 2)
    return [route for route, count in counts.most_common(MAX_LONGER_ROUTES) if count >= MIN_COUNT]
