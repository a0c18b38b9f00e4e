"""A survey's statistics, as the service would give them."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from resight.analytics.export import tables
from resight.analytics.export.plot import plot_travel_times
from resight.analytics.observations import Observations
from resight.analytics.origin_destination import origin_destination
from resight.analytics.periods import intervals, usual_interval_s
from resight.analytics.travel_times import MIN_COUNT, travel_times
from resight.analytics.volumes import volumes
from resight.common.spans import joined
from resight.detection.playback import Recording
from resight.offline.run import Survey
from resight.site import Site

MAX_ROUTES = 10


def write_tables(
    site: Site,
    recordings: Sequence[Recording],
    survey: Survey,
    folder: Path,
    interval_s: int | None,
    zone: str,
) -> None:
    """Travel times are given for each link, and for the commonest longer routes."""
    watched = {
        one.camera.id: joined((c.from_us, c.until_us) for c in one.footage.clips) for one in recordings
    }
    seen = Observations.of(site, survey.reports, survey.decisions, watched)
    period, journeys = seen.span, seen.journeys(seen.span)
    parts = intervals(period, interval_s or usual_interval_s(period), zone)
    longer = Counter(tuple(one.camera for one in journey) for journey in journeys if len(journey) > 2)
    paths = [link.key for link in site.links] + [
        p for p, n in longer.most_common(MAX_ROUTES) if n >= MIN_COUNT
    ]
    routes = [travel_times(seen, path, period, parts) for path in paths]
    for name, rows in {
        "travel-times": tables.travel_time_rows(routes),
        "origin-destination": tables.origin_destination_rows(origin_destination(seen, period)),
        "volumes": tables.volume_rows(volumes(seen, camera, period, parts) for camera in watched),
        "journeys": tables.journey_rows(site, journeys),
    }.items():
        (folder / f"{name}.csv").write_bytes(tables.to_csv(rows, zone))
    if routes:
        plot_travel_times(routes, zone, folder / "travel-times.png")
