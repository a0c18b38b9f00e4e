"""The command that suggests links."""

import logging
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from resight.common.errors import InputError
from resight.common.progress import Progress
from resight_service.cli.administration import open_store
from resight_service.cli.console import progress_bars
from resight_service.cli.options import DATA_DIR, Config, OptionalRedisUrl
from resight_service.cli.survey import CACHE_NAME

if TYPE_CHECKING:
    from resight.common.reports import Report
    from resight.common.spans import Span
    from resight.site import Site

log = logging.getLogger(__name__)

REPORTS = 1000  # of each camera: the newest in the period

Bound = Annotated[str | None, Option(metavar="TIME", help="Camera time, such as 2026-01-05T08:00:00Z.")]


def discover(
    config: Config,
    since: Bound = None,
    until: Bound = None,
    cameras: Annotated[
        list[str] | None, Option("--camera", metavar="ID", help="Try only these. Repeat it.")
    ] = None,
    max_travel_time_s: Annotated[
        float, Option(min=1, max=86_400, help="The longest trip to look for.")
    ] = 600,
    data_dir: Annotated[
        Path | None,
        Option(
            envvar="RESIGHT_DATA_DIR", metavar="DIR", help="Of the service. A site of recordings needs none."
        ),
    ] = None,
    redis_url: OptionalRedisUrl = None,
    cache_dir: Annotated[Path, Option(metavar="DIR", help="Where recordings' detections are kept.")] = Path(
        CACHE_NAME
    ),
) -> None:
    """Suggest which cameras are linked, and with what window, as TOML to paste."""
    from resight.appearance.scorer import read_scorer
    from resight.common.pool import run_jobs
    from resight.links.discovery import as_toml, links_from
    from resight.site import read_site

    site = read_site(config)
    site.check_cameras(*cameras or ())
    wanted, span = (
        cameras or list(site.cameras_by_id),
        (_time_us(since, site, 0), _time_us(until, site, 2**59)),
    )
    with progress_bars() as progress:
        if data_dir or redis_url or any(site.cameras_by_id[id].kind != "recording" for id in wanted):
            with open_store(site, data_dir or DATA_DIR, redis_url) as store:
                seen = {id: store.reports.whole(store.reports.fresh_ids(id, span, REPORTS)) for id in wanted}
        else:
            seen = _from_recordings(site, wanted, span, cache_dir, progress)
        for camera in (id for id, reports in seen.items() if not reports):
            log.warning("Camera %r has no reports with crops in that period", camera)
        jobs = [partial(links_from, id, seen, max_travel_time_s, read_scorer()) for id in seen]
        found = run_jobs(jobs, lambda shares: progress("Trying pairs of cameras", sum(shares) / len(shares)))
    if not any(found):
        raise InputError(
            "no two cameras were seen to share traffic: try a busier period, or a longer --max-travel-time-s"
        )
    print(as_toml([one for own in found for one in own], site.links_by_key), end="")


def _time_us(written: str | None, site: "Site", otherwise: int) -> int:
    from resight.common.times import only_instant

    try:
        time = datetime.fromisoformat(written) if written else None
    except ValueError as error:
        raise InputError(f"{written!r} is not a time such as 2026-01-05T08:00:00Z") from error
    return only_instant(time, site.time_zone) if time else otherwise


def _from_recordings(
    site: "Site", cameras: list[str], span: "Span", cache_dir: Path, progress: Progress
) -> dict[str, list["Report"]]:
    from resight.detection.playback import Recording
    from resight.offline.cache import ReportCache
    from resight.offline.detecting import detect_all, last_reports

    every = (segment for id in cameras for segment in Recording(site.cameras_by_id[id]).segments())
    segments, cache = (
        [one for one in every if one.until_us > span[0] and one.from_us < span[1]],
        ReportCache(cache_dir),
    )
    detect_all(segments, cache, progress)
    found = {id: last_reports(id, None, span[1], segments, cache) for id in cameras}
    return {id: [one for one in reports if one.time_us >= span[0]] for id, reports in found.items()}
